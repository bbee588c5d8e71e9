"""JSON Lines: one post or delete a line."""

from datetime import UTC, datetime
from pathlib import Path

from replay.recording import Recording, in_play_order
from stream.messages import Delete, InvalidMessage, Post, decode_object, validate
from ttt_core.errors import TttError

KINDS: dict[str, type[Post | Delete]] = {"post": Post, "delete": Delete}
LABELS = {"rumour": True, "rumor": True, "nonrumour": False, "nonrumor": False}


def read(path: Path) -> Recording:
    recording = Recording()
    latest = datetime.fromtimestamp(0, UTC)
    try:
        with path.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, 1):
                if not line.strip():
                    continue
                try:
                    message = _read_line(line, recording)
                except InvalidMessage as error:
                    recording.skipped.append(f"{path.name} line {number}: {error}")
                    continue
                if message.at:
                    latest = max(latest, message.at)
                else:  # a delete with no time comes after every line above it
                    message = message.model_copy(update={"at": latest})
                recording.messages.append(message)
    except UnicodeDecodeError:
        raise TttError(f"{path} is not UTF-8 text. Unpack it, or save it as UTF-8.") from None
    recording.messages = in_play_order(recording.messages)
    return recording


def _read_line(line: str, recording: Recording) -> Post | Delete:
    fields = {name.strip().lower(): value for name, value in decode_object(line).items()}
    message = validate(fields, KINDS)
    if isinstance(message, Post) and message.is_source:
        label = "".join(filter(str.isalnum, str(fields.get("label")).lower()))
        if label in LABELS:
            recording.is_rumour.setdefault(message.id, LABELS[label])
        elif label not in ("none", ""):  # true and false could as well mean the claim's truth
            recording.skipped.append(f"the label of {message.id}: write rumour or non-rumour")
    return message
