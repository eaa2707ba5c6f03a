test -z "$(find out -type f)"
