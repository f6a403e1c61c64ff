const line = "build=12ms ship=340ms run=5ms";
console.log(/ship=\d{3}ms/.test(line), /^run/.test(line));
console.log(line.replace(/(\w+)=(\d+)ms/g, "$2:$1"));
console.log(line.split(/\s+/).length);
