echo '{"versions": {"sh": "1.0"}, "members": ["A.get", "A.new", "B.any"]}'
