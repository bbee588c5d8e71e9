# From the repository's root: docker build -f deploy/Dockerfile -t ttt .
FROM python:3.12-slim

# The CPU build first, or ttt's own requirement would bring gigabytes of CUDA.
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu torch
COPY pyproject.toml README.md LICENSE /src/
COPY ttt_core /src/ttt_core
COPY stream /src/stream
COPY replay /src/replay
COPY ttt /src/ttt
RUN pip install --no-cache-dir /src && rm -r /src && useradd --create-home --uid 10001 ttt

USER 10001
WORKDIR /home/ttt
# Playing the demo fetches the encoder into the image, and derives its int8 form.
RUN ttt demo --json >/dev/null
ENV HF_HUB_OFFLINE=1

ENTRYPOINT ["ttt"]
CMD ["worker"]
