echo 7; echo 5
