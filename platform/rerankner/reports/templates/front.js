const [form, button, text, threshold, token, problem, result] = [
  "form", "button", "#text", "#threshold", "#token", "#problem", "#result",
].map((selector) => document.querySelector(selector));

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  button.disabled = true;
  problem.textContent = result.textContent = "";
  try {
    const response = await fetch("draw", {
      method: "POST",
      headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token.value}` }) },
      body: JSON.stringify({ documents: [text.value], threshold: threshold.value ? Number(threshold.value) : null }),
    });
    if (response.ok) {
      result.innerHTML = await response.text(); // the server has escaped it
    } else {
      const { detail } = await response.json().catch(() => ({}));
      problem.textContent = detail ?? `The server answered ${response.status}.`;
    }
  } catch (error) {
    problem.textContent = `The request failed: ${error.message}`;
  } finally {
    button.disabled = false;
  }
});

text.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && !button.disabled) form.requestSubmit();
});
