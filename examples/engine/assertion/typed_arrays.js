assertEquals(255, new Uint8ClampedArray([300])[0]);
assertEquals(44, new Uint8Array([300])[0]);
assertThrows(() => new Uint32Array(new ArrayBuffer(6)), RangeError);
