#!/usr/bin/env bash
# The page's tests drive Debian's Chromium. Where it cannot be installed they skip, except in CI.
set -euo pipefail
if ! command -v chromedriver >/dev/null && [[ $EUID == 0 ]] && command -v apt-get >/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        chromium chromium-driver fonts-dejavu-core >/dev/null
fi
