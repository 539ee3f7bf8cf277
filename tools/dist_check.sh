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
    for name in py.typed dynamic.pyi backend/_routines.pyi include/thnn.h lib/libthnn.so{,.0} \
        lib/thnn/{torch7,aten}/libTHNN.so lib/thnn/torch7/switch.lua; do
        grep -qx "thnn/$name" <<<"$names" || fail "the wheel lacks thnn/$name"
    done
    for name in $(git -C "$clone" ls-files 'thnn/*.py' 'thnn/*.pyi'); do
        grep -qx "$name" <<<"$names" || fail "the wheel lacks $name"
    done
    grep -q 'dist-info/licenses/LICENSE$' <<<"$names" || fail "the wheel lacks the licence"
    ! grep -E '(^|/)tests/|\.t7$|\.c$' <<<"$names" || fail "the wheel holds test data or sources"
    (($(wc -c <"$wheel") < 10 * 1000 * 1000)) || fail "the wheel is not under 10 MB"
}

run_example() {
    cc -std=c11 "$clone/examples/train_spirals.c" "$@" -lm -o spirals
    ./spirals | tail -n 1
}

check_descriptions() {
    local pkgconfig=$1 cmake_option=$2 flags
    flags=$(PKG_CONFIG_PATH=$pkgconfig pkg-config --cflags --libs thnn)
    run_example $flags
    rm -rf project
    mkdir project
    cat >project/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.16)
project(spirals C)
find_package(thnn 0.1 REQUIRED)
add_executable(spirals "$clone/examples/train_spirals.c")
target_link_libraries(spirals thnn::thnn m)
END
    cmake -S project -B project/build "$cmake_option" >/dev/null
    cmake --build project/build >/dev/null
    project/build/spirals | tail -n 1
}

check_install() {
    local name=$1 source=$2 thnn=$1/bin/thnn
    echo "== $name"
    python -m venv "$name"
    "$name/bin/pip" install -q --disable-pip-version-check "$source"
    "$thnn" demo | tail -n 1
    run_example $("$thnn" config --cflags --libs)
    check_descriptions "$("$thnn" config --pkgconfig-dir)" "-Dthnn_DIR=$("$thnn" config --cmake-dir)"
    for host in torch7 aten; do
        ! ldd "$("$thnn" config --$host)/libTHNN.so" | grep 'not found' || fail "$host cannot load"
    done
}

python -m build -q --sdist --outdir packages "$clone"
# This is what pip does to install an sdist, but it keeps the wheel for auditwheel.
python -m pip wheel -q --no-deps --wheel-dir unrepaired packages/*.tar.gz
auditwheel repair --wheel-dir packages unrepaired/*.whl
check_contents packages/*.whl

check_install sdist unrepaired/*.whl
check_install wheel packages/*.whl
check_install git "git+file://$clone@$(git -C "$clone" rev-parse HEAD)"

echo "== make install"
make -s -C "$clone" install PREFIX="$work/prefix"
check_descriptions "$work/prefix/lib/pkgconfig" "-DCMAKE_PREFIX_PATH=$work/prefix"

mkdir -p "$clone/dist"
cp packages/* "$clone/dist"
wc -c packages/*
