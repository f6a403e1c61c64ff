echo "$WIDTH"
