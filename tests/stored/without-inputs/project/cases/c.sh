echo c $WIDTH
