for a, b in [(7, 2), (-7, 2), (2**70, -3), (1, 0)]:
    try:
        print(a // b, a % b)
    except ZeroDivisionError:
        print("no quotient")
