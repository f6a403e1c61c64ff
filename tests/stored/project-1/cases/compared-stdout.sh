echo "side $1"
