// Return the visible texts that are clipped or overlap another. Vertical scrolling does not count
// as clipping, except in the verdict.
() => {
  const [faults, textRects] = [[], []];
  const root = document.querySelector("dialog[open], .picture.full") ?? {
    plane: document.querySelector("#stage"),
    "": document.body,
  }[document.querySelector("#workspace")?.dataset.full ?? ""] ?? document.querySelector("#side");
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const [node, text] = [walker.currentNode, walker.currentNode.data.trim()];
    const parent = node.parentElement;
    if (!text || !parent.checkVisibility() || parent.closest("select, textarea, #tip")) continue;
    const range = document.createRange();
    range.selectNodeContents(node);
    for (const line of range.getClientRects()) {
      let { left, right, top, bottom } = line;
      const leading = Math.min(line.height, line.width) / 6; // blank margin of the line box
      [top, bottom] = [top + leading, bottom - leading];
      let isClipped = left < -1 || right > document.documentElement.clientWidth + 1;
      for (let ancestor = parent; ancestor !== root.parentElement; ancestor = ancestor.parentElement) {
        const { overflowY, display } = getComputedStyle(ancestor);
        if (overflowY === "visible" || display === "contents") continue;
        const bounds = ancestor.getBoundingClientRect();
        const isScrollable = overflowY === "auto" && !ancestor.closest("#verdict");
        isClipped ||= ancestor.id !== "cells" && (left < bounds.left - 1 || right > bounds.right + 1);
        isClipped ||= !isScrollable && top < bottom && (top < bounds.top - 1 || bottom > bounds.bottom + 1);
        [top, bottom] = [Math.max(top, bounds.top), Math.min(bottom, bounds.bottom)];
      }
      if (isClipped) faults.push(`cut: ${text}`);
      for (const other of textRects) {
        const overlapWidth = Math.min(right, other.right) - Math.max(left, other.left);
        const overlapHeight = Math.min(bottom, other.bottom) - Math.max(top, other.top);
        if (overlapWidth > 1 && overlapHeight > 1 && other.node !== node) faults.push(`${text} over ${other.text}`);
      }
      textRects.push({ node, text, left, right, top, bottom });
    }
  }
  for (const input of root.querySelectorAll("input:not(.name, .distribution, [name=probe])"))
    if (input.checkVisibility() && input.scrollWidth > input.clientWidth + 1) faults.push(`cut: ${input.value}`);
  return [...new Set(faults)];
};
