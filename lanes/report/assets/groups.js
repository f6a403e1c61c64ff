// Cells that went the same way: failures by signature, and what is excused by its reason.

function showGroups(id, members, keyOf) {
  const groups = [...grouped(members, keyOf).values()].sort((a, b) => b.length - a.length);
  const list = h("div.groups");
  byId(id).hidden = !groups.length;
  fill(byId(id).lastElementChild, list, paged(list, groups, groupView));
}

function groupView(group) {
  const [first] = group;
  const cases = new Set(group.map((cell) => cell.case));
  const where = cases.size > 1 ? counted(cases.size, "case") : oneLine(first.case);
  const summary = [
    badge(first.verdict),
    h("span.reason", reasonOf(first).split("\n")[0]),
    h("span.quiet", `${counted(group.length, "cell")} in ${where}`),
  ];
  return folded(summary, () => {
    const list = h("ul");
    const difference = first.evidence?.difference;
    return [
      first.signature && first.tone !== "excused" && h("p", h("code", first.signature)),
      difference && diffView(difference, sideNames(first)),
      list,
      paged(list, group, (cell) => h("li", linkTo(cell))),
    ];
  });
}

function showFailures(found) {
  const failed = found.filter((cell) => cell.tone === "failed" || cell.tone === "broken");
  showGroups("failures", failed, (cell) => `${cell.verdict} ${cell.signature || cell.reason}`);
  const excused = found.filter((cell) => cell.tone === "excused");
  showGroups("excused", excused, (cell) => `${cell.verdict} ${reasonOf(cell)}`);
}
