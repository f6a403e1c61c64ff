var detach = (buffer) => $262.detachArrayBuffer(buffer);
