#!/bin/sh
# usage: lean-pocl.sh FOLDER
#
# Makes FOLDER, whose vendors/ names Debian 12's PoCL without most built-in functions on vectors.
# PoCL parses the declarations of all its built-ins for each program and reads their code in each
# process, which takes longer than compiling a test's kernel. What is left is unchanged, and a call
# of anything else does not compile: add its name to `kept`.
#
# PoCL finds its files relative to its library, so a link to that, among other files, is enough.
set -eu

kept='v(load|store)[0-9]+|convert_[a-z]+[0-9]+|select|any|all|isnan|f?min|f?max|f?abs|fma|mad|mul_hi'

final=$1
library=$(echo /usr/lib/*/libpocl.so.2.10.0)
data=/usr/share/pocl
[ -f "$library" ] && [ -f $data/include/opencl-c.h ] && command -v clang-15 >/dev/null || exit 1
[ ! -d "$final" ] || exit 0

draft=$(mktemp -d "$final.XXXXXX")
trap 'rm -rf "$draft"' EXIT
mkdir -p "$draft/lib/pocl" "$draft/share/pocl" "$draft/vendors"
ln -s "$library" "${library%/*}/pocl" "$draft/lib/pocl"
ln -s $data/*.bc "$draft/share/pocl"
cp -R $data/include "$draft/share/pocl"
echo "$final/lib/pocl/${library##*/}" >"$draft/vendors/pocl.icd"

sed -E "/^[^#/ ].*\);$/ { /\b($kept)\(/! { /\b[a-z]+(2|3|4|8|16)[ ,)].*\);$/d } }" \
    $data/include/opencl-c.h >"$draft/share/pocl/include/opencl-c.h"

run_clang() {
    clang-15 -w -emit-llvm -Xclang -disable-llvm-passes "$@"
}

# A link leaves out the linkonce functions that nothing calls. "Dv" is a vector in a mangled name.
trim_library() {
    run_clang -S -o - "$data/$1" |
        sed -E "/^define (internal|private|linkonce|weak)/b
                /^define [^@]*@_Z[0-9]+(_cl_)?($kept)(Dv|[a-z]Dv|[a-z]P)/b
                s/^define ([^@]*@(Sleef_|_Z[^(]*Dv))/define linkonce_odr \1/" |
        run_clang -c -x ir - -o "$draft/marked.bc"
    rm "$draft/share/pocl/$1"
    run_clang -c -x c /dev/null -Xclang -mlink-bitcode-file -Xclang "$draft/marked.bc" \
        -o "$draft/share/pocl/$1"
    rm "$draft/marked.bc"
}

# There is a library for each generation of processor. A wrong guess costs only time.
if grep -qw avx512f /proc/cpuinfo; then
    trim_library kernel-x86_64-pc-linux-gnu-avx512.bc
elif grep -qw avx2 /proc/cpuinfo; then
    trim_library kernel-x86_64-pc-linux-gnu-avx2.bc
fi
mv -T "$draft" "$final"
