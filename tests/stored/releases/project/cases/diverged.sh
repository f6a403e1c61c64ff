echo first
echo right
