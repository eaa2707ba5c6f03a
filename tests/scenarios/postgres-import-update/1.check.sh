test "$(psql -Atc "SELECT rolconnlimit FROM pg_roles WHERE rolname = 'analyst'")" = 10
