// The search page. It lists the entries of search.py's index that have every word of the query.
// The query and the entries reach the page only as text nodes, never as markup.
"use strict";

// Matches `word` literally, in any case, and not in the middle of a word: "lock" is not in "clock".
function patternFor(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(/^[a-z0-9]/i.test(word) ? `(?<![a-z0-9])${literal}` : literal, "gi");
}

// 0 if a word is missing. Exact titles come first, then words in the title, then words in the text.
function score(entry, query, patterns) {
  const count = (text, pattern) => text.match(pattern)?.length ?? 0;
  const name = `::${entry.scope}::${entry.title}`;
  const title = `${entry.title} ${entry.title.replace(/(?<=[a-z])(?=[A-Z])/g, " ")}`;
  if (name.toLowerCase().endsWith(`::${query.toLowerCase()}`)) return 1000 + entry.text.length;
  let total = 0;
  for (const pattern of patterns) {
    const [inTitle, inText] = [count(title, pattern), count(entry.text, pattern)];
    if (inTitle + inText + count(name, pattern) === 0) return 0;
    total += 1 + (inTitle > 0 ? 10 : 0) + Math.min(inText, 5);
  }
  return total;
}

function element(tag, children, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The text round the first word that it has, with the words marked.
function excerpt(text, patterns) {
  const anyWord = new RegExp(`(${patterns.map((pattern) => pattern.source).join("|")})`, "i");
  const start = text.lastIndexOf(" ", text.search(anyWord) - 80) + 1;
  const end = `${text} `.indexOf(" ", Math.min(start + 240, text.length));
  const shown = (start > 0 ? "… " : "") + text.slice(start, end) + (end < text.length ? " …" : "");
  return shown.split(anyWord).map((part, i) => (i % 2 === 1 ? element("mark", [part]) : part));
}

function resultsFor(query) {
  if (query === "") return ["Type words or names into the search box."];
  const patterns = query.split(/\s+/).map(patternFor);
  const found = searchIndex
    .map((entry) => ({ ...entry, score: score(entry, query, patterns) }))
    .filter((entry) => entry.score > 0)
    .sort((a, b) => b.score - a.score);
  return [
    element("p", [`${found.length} ${found.length === 1 ? "result" : "results"} for “${query}”`]),
    ...found.map((entry) =>
      element("p", [
        element("a", [entry.title], { href: entry.link }),
        element("small", [entry.scope]),
        element("br", []),
        ...excerpt(entry.text, patterns),
      ])),
  ];
}

const box = document.querySelector("#search input");
function show() {
  const query = box.value.trim().replace(/(?<=\w)\(\)$/, "");
  document.getElementById("results").replaceChildren(...resultsFor(query));
}
box.value = new URLSearchParams(location.search).get("q") ?? "";
box.addEventListener("input", show);
box.focus();
show();
