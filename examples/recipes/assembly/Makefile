rpn: rpn.c
	$(CC) $(CFLAGS) -o $@ rpn.c
