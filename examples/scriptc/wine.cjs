// Under Wine 8, a connection fails if TCP keep-alive is asked for first, which Node's fetch does.
require("node:net").Socket.prototype.setKeepAlive = function () {
  return this;
};
