// flame.js - adds zoom, search and resizing to the graphs that flame/flamegraph.c draws.
// Names come from the profiled system, so they are only ever set as text.
"use strict";
/* exported make, matcher, startFlameGraphs */

/**
 * @typedef {object} Box
 * @property {Element} element
 * @property {string} name
 * @property {string} brief a shorter form of the name
 * @property {string[]} tip the lines of its tool tip
 * @property {number} left this and `width` are fractions of the root's width
 * @property {number} width
 * @property {number} depth
 * @property {Box | undefined} parent
 * @property {Box[]} callees
 */

// These must match flame/flamegraph.c.
const MARGIN = 12;
const PADDING = 4;
const CHARACTER_WIDTH = 7.25;
const MIN_TEXT_LENGTH = 3;
const MAX_NAME_LENGTH = 240;

const MIN_GRAPH_WIDTH = 1000;
const MIN_BOX_WIDTH = 0.15;
const TOOLS = { width: 480, height: 34, y: 24 };

/**
 * Makes an HTML element, even in an SVG document.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function make(tag, attributes = {}, ...children) {
	const element = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
	for (const [name, value] of Object.entries(attributes))
		element.setAttribute(name, value);
	element.append(...children);
	return /** @type {HTMLElementTagNameMap[Tag]} */ (element);
}

/**
 * Returns a predicate for the text of a search box. The text is tried both literally and as a
 * regular expression, since real names are full of brackets and stars.
 * @param {string} typed
 * @returns {(text: string) => boolean}
 */
function matcher(typed) {
	const plain = typed.toLowerCase();
	try {
		const pattern = new RegExp(typed, "i");
		return (text) => pattern.test(text) || text.toLowerCase().includes(plain);
	} catch {
		return (text) => text.toLowerCase().includes(plain);
	}
}

/**
 * @param {Element} group its children are in depth-first order
 * @returns {Box[]}
 */
function readBoxes(group) {
	/** @type {Box[]} */
	const path = [];
	return Array.from(group.children, (element) => {
		const [depth, left, width] = (element.getAttribute("data-box") || "").split(" ").map(Number);
		const tip = (element.children[0].textContent || "").split("\n");
		const brief = element.getAttribute("data-brief") || tip[0];
		const parent = depth ? path[depth - 1] : undefined;
		path[depth] = { element, name: tip[0], brief, tip, left, width, depth, parent, callees: [] };
		if (parent)
			parent.callees.push(path[depth]);
		return path[depth];
	});
}

/**
 * @param {Box} box
 * @param {number} width in pixels
 */
function fittedName(box, width) {
	const room = Math.floor((width - PADDING) / CHARACTER_WIDTH);
	if (room < MIN_TEXT_LENGTH)
		return "";
	if (box.name.length <= room)
		return box.name;
	return box.brief.length <= room ? box.brief : `${box.brief.slice(0, room - 1)}…`;
}

/**
 * @param {Box} box
 * @param {number} x
 * @param {number} width
 */
function placeBox(box, x, width) {
	const [, rect, text] = box.element.children;
	rect.setAttribute("x", x.toFixed(1));
	rect.setAttribute("width", (width - Math.min(1, width / 4)).toFixed(2));
	text.setAttribute("x", (x + PADDING).toFixed(1));
	text.textContent = fittedName(box, width);
}

class FlameGraph {
	/**
	 * @param {SVGSVGElement} svg
	 * @param {SVGGElement} group the parent of the boxes; it has at least one
	 */
	constructor(svg, group) {
		this.svg = svg;
		this.group = group;
		this.boxes = readBoxes(group);
		this.zoomed = this.current = this.boxes[0];
		this.width = MIN_GRAPH_WIDTH;
		this.remark = /** @type {Element} */ (svg.querySelector(".remark"));
		this.defaultRemark = this.remark.textContent;
		this.found = make("output");
		this.input = make("input", {
			"type": "search",
			"placeholder": "Search ( / )",
			"aria-label": "Search the frames",
		});
		this.button = make("button", {}, "Reset (Esc)");
		this.tools = document.createElementNS("http://www.w3.org/2000/svg", "foreignObject");
		this.addTools();
		this.listen();
	}

	addTools() {
		for (const [name, value] of Object.entries(TOOLS))
			this.tools.setAttribute(name, String(value));
		this.tools.append(make("div", { class: "tools" }, this.found, this.input, this.button));
		this.group.before(this.tools);
		this.group.setAttribute("tabindex", "0");
		this.group.setAttribute("role", "application");
		this.group.setAttribute("aria-label", "Flame graph: the arrows move, and Enter zooms");
		this.remark.setAttribute("aria-live", "polite");
		this.svg.classList.add("live");
	}

	listen() {
		const byElement = new Map(this.boxes.map((box) => [box.element, box]));
		/** @param {Event} event */
		const boxOf = (event) =>
			byElement.get(/** @type {Element} */ (/** @type {Node} */ (event.target).parentNode));
		this.group.addEventListener("click", (event) => this.zoom(boxOf(event) || this.zoomed));
		this.group.addEventListener("mouseover", (event) => this.describe(boxOf(event)));
		this.group.addEventListener("mouseleave", () => this.describe(undefined));
		this.group.addEventListener("blur", () => this.describe(undefined));
		this.group.addEventListener("keydown", (event) => this.press(event));
		this.group.addEventListener("focus", () => this.moveTo(this.current));
		this.input.addEventListener("input", () => this.search());
		this.button.addEventListener("click", () => this.reset());
	}

	/** @param {number} width in pixels */
	fit(width) {
		this.width = Math.max(width, MIN_GRAPH_WIDTH);
		this.svg.setAttribute("width", String(this.width));
		this.tools.setAttribute("x", String(this.width - MARGIN - TOOLS.width));
		this.draw();
	}

	draw() {
		const full = this.width - 2 * MARGIN;
		const scale = full / this.zoomed.width;
		/** @type {Set<Box | undefined>} */
		const above = new Set();
		for (let box = this.zoomed.parent; box; box = box.parent)
			above.add(box);
		/** @type {Set<Box | undefined>} */
		const shown = new Set();
		for (const box of this.boxes) {
			const width = box.width * scale;
			if (box === this.zoomed || (shown.has(box.parent) && width >= MIN_BOX_WIDTH)) {
				shown.add(box);
				placeBox(box, MARGIN + (box.left - this.zoomed.left) * scale, width);
			} else if (above.has(box)) {
				placeBox(box, MARGIN, full);
			}
			box.element.classList.toggle("above", above.has(box));
			box.element.classList.toggle("away", !above.has(box) && !shown.has(box));
		}
	}

	/** @param {Box} box */
	zoom(box) {
		this.zoomed = box;
		this.draw();
		this.moveTo(box);
	}

	reset() {
		this.input.value = "";
		if (document.activeElement === this.input)
			this.group.focus({ preventScroll: true });
		this.search();
		this.zoom(this.boxes[0]);
		this.describe(undefined);
	}

	/** @param {Box | undefined} box */
	describe(box) {
		if (!box) {
			this.remark.textContent = this.defaultRemark;
			return;
		}
		const figures = box.tip.slice(1).join("  ");
		const room = this.width - 2 * MARGIN - (figures.length + 2) * CHARACTER_WIDTH;
		this.remark.textContent = `${fittedName(box, room)}  ${figures}`;
	}

	/** @param {Box} box */
	moveTo(box) {
		this.current.element.classList.remove("current");
		this.current = box;
		box.element.classList.add("current");
		this.describe(box);
	}

	/**
	 * Returns the box that an arrow key moves to from the current box.
	 * @param {string} key
	 * @returns {Box | undefined}
	 */
	neighbour(key) {
		/** @param {Box[]} boxes */
		const visible = (boxes) => boxes.filter((box) => !box.element.classList.contains("away"));
		if (key === "ArrowUp")
			return this.current.parent;
		if (key === "ArrowDown")
			return visible(this.current.callees).sort((a, b) => b.width - a.width)[0];
		const row = visible(this.boxes.filter((box) => box.depth === this.current.depth));
		return row[row.indexOf(this.current) + (key === "ArrowLeft" ? -1 : 1)];
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		if (event.altKey || event.ctrlKey || event.metaKey)
			return;
		if (event.key === "Enter" || event.key === " ")
			this.zoom(this.current);
		else if (event.key.startsWith("Arrow"))
			this.moveTo(this.neighbour(event.key) || this.current);
		else
			return;
		event.preventDefault();
		this.current.element.scrollIntoView({ block: "nearest", inline: "nearest" });
	}

	/** @param {string} name a function's name, to be matched whole */
	find(name) {
		this.zoom(this.boxes[0]);
		// A frame may have its module after the name, or lack a very long name's arguments.
		const long = name.length > MAX_NAME_LENGTH;
		const sought = long ? name.split(/[<(]/)[0] : name;
		this.input.value = `^${sought.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}${long ? "" : "( |$)"}`;
		this.search();
		this.input.focus();
	}

	search() {
		const typed = this.input.value;
		const matches = matcher(typed);
		/** @type {Set<Box | undefined>} */
		const counted = new Set(); // matches and their callees, so that recursion counts once
		let width = 0;
		for (const box of this.boxes) {
			const match = typed !== "" && box.depth > 0 && matches(box.name);
			box.element.classList.toggle("match", match);
			if (match && !counted.has(box.parent))
				width += box.width;
			if (match || counted.has(box.parent))
				counted.add(box);
		}
		const { percent, merged } = this.svg.dataset;
		const share = `${(width * Number(percent || 100)).toFixed(1)}%`;
		const bound = Number(merged) ? "at least " : "";
		this.found.value = typed && `${bound}${share} ${percent ? "matched" : "of the width"}`;
	}
}

/**
 * Makes the graphs under an element interactive, and keeps them room() pixels wide.
 * @param {Element} root
 * @param {() => number} room
 */
function startFlameGraphs(root, room) {
	const graphs = Array.from(root.querySelectorAll("svg"))
		.filter((svg) => svg.querySelector(".boxes > g"))
		.map((svg) => new FlameGraph(svg, /** @type {SVGGElement} */ (svg.querySelector(".boxes"))));
	const fit = () => graphs.forEach((graph) => graph.fit(room()));
	window.addEventListener("resize", fit);
	document.addEventListener("keydown", (event) => {
		const shown = graphs.filter((graph) => graph.svg.getBoundingClientRect().height > 0);
		const typing = event.target instanceof HTMLInputElement;
		if (event.key === "Escape") {
			shown.forEach((graph) => graph.reset());
		} else if (event.key === "/" && !typing && shown.length) {
			event.preventDefault();
			(shown.find((graph) => graph.svg.contains(document.activeElement)) || shown[0]).input.focus();
		}
	});
	fit();
	return { graphs, fit };
}

if (document.documentElement instanceof SVGSVGElement) {
	const root = document.documentElement;
	root.style.width = "100%";
	root.style.minWidth = `${MIN_GRAPH_WIDTH}px`;
	startFlameGraphs(root, () => root.getBoundingClientRect().width);
}
