#!/usr/bin/env bash
# Installs thnn in each way that users do, into clean environments outside the clone, and runs the
# demo and the C example in each. The packages stay in dist/. `make dist-check` supplies the tools.
set -euo pipefail
unset PYTHONPATH
clone=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
    echo "dist-check: $*" >&2
    exit 1
}

check_contents() {
    local wheel=$1 names
    names=$(python -m zipfile -l "$wheel" | cut -d ' ' -f 1)
    for name in py.typed dynamic.pyi backend/_routines.pyi include/thnn.h lib/libthnn.so; do
        grep -qx "thnn/$name" <<<"$names" || fail "the wheel lacks thnn/$name"
    done
    for name in $(git -C "$clone" ls-files 'thnn/*.py' 'thnn/*.pyi'); do
        grep -qx "$name" <<<"$names" || fail "the wheel lacks $name"
    done
    grep -q 'dist-info/licenses/LICENSE$' <<<"$names" || fail "the wheel lacks the licence"
    ! grep -E '(^|/)tests/|\.t7$|\.c$' <<<"$names" || fail "the wheel holds test data or sources"
    (($(wc -c <"$wheel") < 10 * 1000 * 1000)) || fail "the wheel is not under 10 MB"
}

check_install() {
    local name=$1 source=$2 include lib
    echo "== $name"
    python -m venv "$name"
    "$name/bin/pip" install -q --disable-pip-version-check "$source"
    "$name/bin/thnn" demo | tail -n 1
    include=$("$name/bin/python" -c 'import thnn; print(thnn.get_include())')
    lib=$("$name/bin/python" -c 'import thnn; print(thnn.get_library_dir())')
    cc -std=c11 "$clone/examples/train_spirals.c" -I"$include" -L"$lib" -Wl,-rpath,"$lib" \
        -lthnn -lm -o "$name/spirals"
    "$name/spirals" | tail -n 1
}

python -m build -q --sdist --outdir packages "$clone"
# This is what pip does to install an sdist, but it keeps the wheel for auditwheel.
python -m pip wheel -q --no-deps --wheel-dir unrepaired packages/*.tar.gz
auditwheel repair --wheel-dir packages unrepaired/*.whl
check_contents packages/*.whl

check_install sdist unrepaired/*.whl
check_install wheel packages/*.whl
check_install git "git+file://$clone@$(git -C "$clone" rev-parse HEAD)"

mkdir -p "$clone/dist"
cp packages/* "$clone/dist"
wc -c packages/*
