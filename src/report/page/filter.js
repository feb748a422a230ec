const [text, status, shown] = ["text", "status", "shown"].map(id => document.getElementById(id));
const rows = [...document.querySelectorAll("tbody tr")].map(row => ({
  row,
  content: [...row.cells].map(cell => cell.textContent).join(" ").toLowerCase(),
}));

function filter() {
  const words = text.value.toLowerCase().split(/\s+/);
  let count = 0;
  for (const { row, content } of rows) {
    const hasStatus = !status.value || row.classList.contains(status.value);
    row.hidden = !(hasStatus && words.every(word => content.includes(word)));
    if (!row.hidden) count += 1;
  }
  shown.textContent = `${count.toLocaleString("en")} of ${rows.length.toLocaleString("en")} rows`;
}

text.addEventListener("input", filter);
status.addEventListener("input", filter);
document.getElementById("filter").hidden = false;
filter();
