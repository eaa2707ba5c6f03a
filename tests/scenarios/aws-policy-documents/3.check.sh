test "$(aws ssm get-parameter --name /app/database --with-decryption --query Parameter.Value)" = second-write-only
touch printed.log
mkdir -p .stepwright
test -z "$(grep -rlE '(first|second)-write-only' printed.log .stepwright)"
