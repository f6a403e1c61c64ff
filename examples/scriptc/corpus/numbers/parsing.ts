for (const text of ["42", " 3.5e2 ", "0x1f", "12px", "", "-.5", "Infinity", "1_000"]) {
  console.log(Number(text), parseInt(text, 10), parseFloat(text));
}
