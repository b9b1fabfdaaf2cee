// The token lasts as long as the tab.
const KEY = "tieline operator";

export const isSignedIn = () => sessionStorage.getItem(KEY) !== null;

/** @param {string} token */
export const remember = (token) => sessionStorage.setItem(KEY, token.trim());

export const forget = () => sessionStorage.removeItem(KEY);

/**
 * With a `body`, it is a POST. A token that is refused is forgotten.
 * @param {string} path
 * @param {unknown} [body]
 */
export async function request(path, body) {
  const reply = await fetch(`console/api/${path}`, {
    method: body === undefined ? "GET" : "POST",
    headers: { authorization: `Bearer ${sessionStorage.getItem(KEY)}` },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (reply.ok) return reply;
  const reason = (await reply.text()).trim();
  if ([401, 403, 429].includes(reply.status)) {
    forget();
    dispatchEvent(new CustomEvent("refused", { detail: reason }));
  }
  throw new Error(reason);
}

/**
 * @template T
 * @param {string} path
 * @param {unknown} [body]
 * @returns {Promise<T>}
 */
export const ask = async (path, body) => (await request(path, body)).json();
