"use strict";

const search = document.getElementById("search");
const toggles = [...document.querySelectorAll("button[aria-pressed]")];
const rows = [...document.querySelectorAll(".function")].map((element) => ({
  element,
  text: [...element.querySelectorAll("summary, .einsum, .reason")]
    .map((part) => part.textContent)
    .join(" ")
    .toLowerCase(),
}));

// A row has to match every word, and one of the pressed buttons of each kind.
function filter() {
  const words = search.value.toLowerCase().split(/\s+/);
  const pressed = toggles.filter((button) => button.getAttribute("aria-pressed") === "true");
  const allows = (kind, ...values) => {
    const chosen = pressed.filter((button) => kind in button.dataset);
    return !chosen.length || chosen.some((button) => values.includes(button.dataset[kind]));
  };
  let shown = 0;
  for (const { element, text } of rows) {
    const { status, cause, file } = element.dataset;
    const folder = file.slice(0, file.lastIndexOf("/") + 1) || "/";
    element.hidden = !(
      words.every((word) => text.includes(word)) &&
      allows("status", status) &&
      allows("cause", cause) &&
      allows("place", file, folder)
    );
    shown += !element.hidden;
  }
  document.getElementById("shown").textContent = `${shown} of ${rows.length}`;
  document.getElementById("none").hidden = shown > 0;
}

search.addEventListener("input", filter);
for (const button of toggles) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
    filter();
  });
}
document.getElementById("clear").addEventListener("click", () => {
  search.value = "";
  for (const button of toggles) button.setAttribute("aria-pressed", false);
  filter();
});

const LITERAL = /("(?:\\.|[^"\\\n])*"|\b\d[\w.]*)/.source;
const KINDS = ["comment", "keyword", "literal"];
const GRAMMARS = {
  c: /(\/\/.*|\/\*.*?(?:\*\/|\n)|^\s*#.*)|\b(break|case|char|const|continue|do|double|else|float|for|goto|if|inline|int|long|return|short|sizeof|static|struct|switch|unsigned|void|while)\b/,
  python: /(#.*|"""[^]*?""")|\b(and|as|def|elif|else|for|if|in|is|lambda|None|not|or|return|with)\b/,
};

// Colours are added when a row is first opened, and only ever as text nodes.
function colour(span, grammar) {
  const text = span.textContent;
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(new RegExp(`${grammar.source}|${LITERAL}`, "g"))) {
    const token = document.createElement("span");
    token.className = KINDS[match.slice(1).findIndex(Boolean)];
    token.textContent = match[0];
    parts.push(text.slice(end, match.index), token);
    end = match.index + match[0].length;
  }
  span.replaceChildren(...parts, text.slice(end));
}

for (const { element } of rows) {
  const paint = () => {
    for (const pre of element.querySelectorAll("pre[data-language]"))
      for (const span of pre.children) colour(span, GRAMMARS[pre.dataset.language]);
    const marked = element.querySelector(".marked");
    marked?.parentNode.scrollTo(0, marked.offsetTop - marked.parentNode.clientHeight / 2);
  };
  element.addEventListener("toggle", paint, { once: true });
}
