// Leads from Remit's public address to its private host, in local mode. Unlike a cookie, storage
// belongs to one port, so no other server on this machine can read the host's name from it.
const { path, origin } = document.currentScript.dataset;
let known = origin;
try {
  if (origin) localStorage.setItem("console", origin);
  else known = localStorage.getItem("console");
} catch {
  // Without storage, each address needs a new link from `remit open`.
}
if (known && known !== location.origin) location.replace(known + path);
