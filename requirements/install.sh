#!/bin/sh
# Builds the virtual environment $1 from the lock file $2. `make install` calls it.
set -eu
venv=$1 lock=$2

report_missing() {
  echo "$1 is missing. This line installs what here_gluon needs:" >&2
  if command -v dnf >/dev/null; then
    echo "  sudo dnf install -y gcc python3-devel libgomp libquadmath" >&2
  else
    echo "  sudo apt-get install -y gcc libc6-dev python3-dev python3-venv libgomp1 libquadmath0" >&2
  fi
  exit 1
}

if [ "$(uname -m)" != x86_64 ]; then
  echo "MXNet has no working build for $(uname -m): here_gluon needs x86-64. See docs/install.md." >&2
  exit 1
fi
command -v "${CC:-cc}" >/dev/null || report_missing "A C compiler, which GluonNLP needs,"

uv=$(command -v uv || echo .tools/bin/uv)
if [ ! -x "$uv" ]; then
  # From another directory, so that a version manager without Python 3.12 does not read .python-version.
  (tools=$PWD/.tools && cd / && python3 -m venv "$tools") >/dev/null 2>&1 || report_missing "Python's venv module"
  .tools/bin/pip install --quiet uv==0.14.1
fi
# uv downloads this Python if the system has none. An environment of another version is rebuilt.
version=$(cat .python-version)
case $("$venv/bin/python" --version 2>/dev/null) in
  "Python $version".*) ;;
  *) "$uv" venv --quiet --clear --no-project --python "$version" "$venv" ;;
esac

python=$venv/bin/python
[ -f "$("$python" -c 'import sysconfig; print(sysconfig.get_path("include"))')/Python.h" ] || report_missing "Python.h"
if [ "$(uname -s)" = Linux ]; then
  for library in libgomp.so.1 libquadmath.so.0; do
    "$python" -c "import ctypes; ctypes.CDLL('$library')" 2>/dev/null || report_missing "$library"
  done
fi

echo "Installing the locked packages into $venv" >&2
"$uv" pip install --quiet --python "$python" --compile-bytecode --requirement "$lock"
"$uv" pip install --quiet --python "$python" --no-deps --editable .
"$python" -m compileall -q here_gluon
