#!/bin/sh
# Installs Chromium and its WebDriver, for the console's tests.
set -eu
. "$(dirname "$0")/packages.sh"
command -v chromedriver >/dev/null ||
    install_packages "chromium chromium-driver fonts-wqy-microhei" "chromium chromedriver" chromium chromedriver
