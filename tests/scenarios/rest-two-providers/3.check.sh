test "$(curl -s "$REST_API_URI/members")" = "[]"
