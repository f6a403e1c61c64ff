echo b $WIDTH
