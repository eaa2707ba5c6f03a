test "$(wc -c < out/key)" = 16
touch printed.log
mkdir -p .stepwright
test -z "$(grep -rlF "$(cut -d= -f2 out/env)" printed.log .stepwright)"
