// Cells that went the same way: failures that are alike, and what is excused by its reason.

const NAMED_CASES = 3;

const problemOf = (cell) => cell.problem || cell.reason;
const distinct = (items, keyOf) => [...new Set(items.map(keyOf))];

function some(names, most) {
  if (names.length <= most) return names.join(", ");
  return `${names.slice(0, most).join(", ")} and ${figure(names.length - most)} more`;
}

/** Such as "2 distinct problems in 3 failing cases". A cell that never ran shows no problem. */
function problemsText(found) {
  const failed = found.filter((cell) => cell.problem);
  if (!failed.length) return "";
  const rows = distinct(failed, (cell) => cell.row);
  const partial = rows.filter(failsOnSome).length;
  const problems = counted(distinct(failed, problemOf).length, "distinct problem");
  const where = `${counted(partial, "case")} ${partial === 1 ? "fails" : "fail"} on only some targets.`;
  return `${problems} in ${counted(rows.length, "failing case")}.${partial ? ` ${where}` : ""}`;
}

function showGroups(id, members, keyOf) {
  const groups = [...grouped(members, keyOf).values()].sort((a, b) => b.length - a.length);
  const list = h("div.groups");
  const view = (group) => groupView(group, `${id} ${keyOf(group[0])}`);
  byId(id).hidden = !groups.length;
  fill(byId(id).lastElementChild, list, paged(list, groups, view, { name: id }));
}

function groupView(group, name) {
  const [first] = group;
  const cases = distinct(group, (cell) => cell.case).map(oneLine);
  const targets = distinct(group, (cell) => cell.target);
  const only = targets.length < data.columns.target[0].length && `, on ${some(targets, NAMED_CASES)}`;
  const summary = [
    badge(first.verdict),
    h("span.reason", reasonOf(first).split("\n")[0]),
    h("span.members.quiet", `${counted(group.length, "cell")} in ${some(cases, NAMED_CASES)}`, only),
  ];
  function content() {
    const list = h("ul");
    const difference = first.evidence?.difference;
    return [
      first.signature && first.tone !== "excused" && h("p", h("code", first.signature)),
      difference ? diffView(difference, sideNames(first)) : first.evidence && printedView(first),
      list,
      paged(list, group, (cell) => h("li", linkTo(cell)), { name }),
    ];
  }
  return folded(summary, content, { name });
}

function showFailures(found) {
  fill(byId("failures").querySelector("p"), problemsText(found));
  showGroups("failures", found.filter(isFailure), problemOf);
  const excused = found.filter((cell) => cell.tone === "excused");
  showGroups("excused", excused, (cell) => `${cell.verdict} ${reasonOf(cell)}`);
}
