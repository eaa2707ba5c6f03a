test "$(curl -s "$REST_API_URI/teams")" = "[]"
