// Lets a test delay the server's messages, as a slow network does, and see whether any is awaited.

(() => {
  const network = (globalThis.network = { isHolding: false, held: [], sentAt: 0, receivedAt: 0 });

  network.release = () => {
    network.isHolding = false;
    for (const [socket, data] of network.held.splice(0)) socket.dispatchEvent(new MessageEvent("message", { data }));
  };

  globalThis.WebSocket = class extends WebSocket {
    constructor(...options) {
      super(...options);
      this.addEventListener("message", (event) => {
        network.receivedAt = performance.now();
        if (!network.isHolding) return;
        event.stopImmediatePropagation();
        network.held.push([this, event.data]);
      });
    }

    send(data) {
      network.sentAt = performance.now();
      super.send(data);
    }
  };
})();
