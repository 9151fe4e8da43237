// The reference servers listen on every address. Preloaded, this keeps one on loopback and reports its port.
import { Server } from 'node:net';

const { listen } = Server.prototype;
Server.prototype.listen = function (_port, listening) {
  this.once('listening', () => process.send(this.address().port));
  return listen.call(this, 0, '127.0.0.1', listening);
};

process.on('disconnect', () => process.exit());
