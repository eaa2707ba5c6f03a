test "$(find out -type f | wc -l)" = 1
