const [form, text, slider, threshold, chosen, reset, token, working, problem, result] = [
  "form", "#text", ".threshold", "#threshold", "#chosen", "#reset", "#token", "#working", "#problem", "#result",
].map((selector) => document.querySelector(selector));

const UNREACHABLE = "The server cannot be reached. Check that it is still running, and try again.";
const TOO_SLOW = "The server took too long. Try again, or try a shorter text.";
// The server's own messages are written for programs.
const PROBLEMS = {
  401: "The token is wrong.",
  408: TOO_SLOW,
  413: "This text is too long for the server. Try a part of it.",
  429: "The server is busy. Try again in a moment.",
  502: UNREACHABLE,
  503: "The server cannot take this text now. Try again in a moment.",
  504: TOO_SLOW,
};

let asking; // aborts the latest request

/** The drawing, or what went wrong. */
async function ask(signal) {
  if (token && /[^ -~]/.test(token.value)) return { trouble: PROBLEMS[401] }; // fetch would refuse to send it
  const response = await fetch("draw", {
    method: "POST",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token.value}` }) },
    body: JSON.stringify({
      documents: [text.value],
      threshold: slider.classList.contains("unset") ? null : threshold.valueAsNumber,
    }),
    signal,
  });
  if (response.ok) return { drawing: await response.text() };
  const { detail } = await response.json().catch(() => ({}));
  return { trouble: PROBLEMS[response.status] ?? detail ?? "The server failed on this text. Its log may say why." };
}

function showWorking(isWorking) {
  working.hidden = !isWorking;
  result.setAttribute("aria-busy", isWorking);
}

function showThreshold(isSet) {
  slider.classList.toggle("unset", !isSet);
  chosen.textContent = isSet ? `${Math.round(100 * threshold.value)}%` : "the model's own";
  threshold.setAttribute("aria-valuetext", chosen.textContent);
}

function drawAgain() {
  if (asking) form.requestSubmit();
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  asking?.abort();
  const { signal } = (asking = new AbortController());
  problem.textContent = "";
  showWorking(true);
  const { drawing = "", trouble = "" } = await ask(signal).catch(() => ({ trouble: UNREACHABLE }));
  if (signal.aborted) return;
  result.innerHTML = drawing; // the server has escaped it
  problem.textContent = trouble;
  showWorking(false);
});

text.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
});

threshold.addEventListener("input", () => showThreshold(true));
threshold.addEventListener("change", drawAgain);
reset.addEventListener("click", () => {
  threshold.value = threshold.defaultValue;
  showThreshold(false);
  drawAgain();
});
showThreshold(false);
