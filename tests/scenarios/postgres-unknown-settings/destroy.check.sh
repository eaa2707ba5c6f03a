test -z "$(psql -Atc "SELECT 1 FROM pg_roles WHERE rolname LIKE 'tenant%'")"
