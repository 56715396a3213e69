// code.js - the details that open under a function's row: its buckets and its disassembly.
"use strict";
/* global make, bar, compareCells, formatCount, formatPercent */
/* exported bucketTable, linkTo, Disassembly */

/**
 * @typedef {[functionIndex: number, address: string, hits: number, percent: number]} Bucket
 * @typedef {{file: string, number: number, calls?: string, text: string | null}} Line
 * @typedef {{first: string, last: string, percent: number, hottest?: boolean}} Loop
 *
 * @typedef {object} Instruction
 * @property {string} at its address, in hexadecimal
 * @property {string} text
 * @property {number} [hits]
 * @property {number} [percent] of its function's hits
 * @property {string} [target] the name of the address that it refers to
 * @property {string} [callee] the name, in `text`, of what it calls or jumps to
 * @property {string} [to] the address that it jumps to, in the same function
 * @property {number} [loops] the number of loops that contain it
 * @property {boolean} [cold] it is far from every hot instruction
 * @property {boolean} [gap] the code after it was not kept
 * @property {number} [skipped] how many cold instructions before it were left out
 * @property {Line} [line] set on the first instruction of each source line
 *
 * @typedef {object} Listing
 * @property {string} [name] the name of the function that holds the code
 * @property {string | null} problem why it has no instructions
 * @property {Instruction[]} [instructions]
 * @property {Loop[]} [loops] the loops that have hits
 * @property {number} [skipped] how many cold instructions after the last were left out
 */

const MAX_BUCKETS = 24;
const MAX_NESTING = 6;
const HOT_PERCENT = 5;

/**
 * @param {string[]} titles the first two columns are numeric
 * @param {HTMLElement} body
 */
function plainTable(titles, body) {
	const heads = titles.map((title, i) => make("th", { class: i < 2 ? "figure" : "words" }, title));
	return make("table", {}, make("thead", {}, make("tr", {}, ...heads)), body);
}

/**
 * @param {string} text
 * @param {() => void} action
 */
function linkTo(text, action) {
	const button = make("button", { class: "link" }, text);
	button.addEventListener("click", action);
	return button;
}

/**
 * @param {Bucket[]} buckets the buckets of one function, hottest first
 * @param {Disassembly | undefined} code
 */
function bucketTable(buckets, code) {
	const whole = buckets.reduce((sum, bucket) => sum + bucket[3], 0) || 1;
	const body = make("tbody");
	/** @param {Bucket[]} some */
	const show = (some) => body.replaceChildren(...some
		.sort((a, b) => compareCells(a[1], b[1]))
		.map(([, address, hits, percent]) => make("tr", {},
			make("td", { class: "figure" }, formatCount(hits)),
			make("td", { class: "figure" }, bar(100 * percent / whole)),
			make("td", { class: "address" }, code ? linkTo(address, () => code.follow(address)) : address))));
	show(buckets.slice(0, MAX_BUCKETS));
	const element = make("div", { class: "buckets" }, plainTable(["Hits", "Of function", "Bucket"], body));
	if (buckets.length > MAX_BUCKETS) {
		const more = make("button", {}, `Show ${formatCount(buckets.length - MAX_BUCKETS)} colder`);
		more.addEventListener("click", () => {
			show(buckets.slice());
			more.remove();
		});
		element.append(more);
	}
	return element;
}

/**
 * A row of a listing.
 * @param {string} kind
 * @param {Partial<Instruction>} instruction the values for the columns left of the code
 * @param {(Node | string)[]} content
 */
function listingRow(kind, { hits, percent, at, loops }, ...content) {
	return make("tr", { class: kind },
		make("td", { class: "figure" }, hits ? formatCount(hits) : ""),
		make("td", { class: "figure" }, percent ? bar(percent) : ""),
		make("td", { class: "address" }, at || ""),
		make("td", { class: "code" },
			...Array.from({ length: Math.min(loops || 0, MAX_NESTING) }, () => make("i", { class: "loop" })),
			...content));
}

/** @param {number} count */
function describeCold(count) {
	return `⋯ ${formatCount(count)} cold instruction${count === 1 ? "" : "s"}`;
}

/** @param {Loop} loop */
function describeLoop({ first, last, percent }) {
	return `${first} to ${last}, with ${formatPercent(percent)} of the function`;
}

/**
 * @param {Line} line
 * @param {number} loops
 */
function sourceRows({ file, number, calls, text }, loops) {
	const name = `${file.slice(file.lastIndexOf("/") + 1) || "?"}${number ? `:${number}` : ""}`;
	const place = make("span", { class: "faint", title: file }, name);
	const inlined = make("span", { class: "faint calls" }, calls || "");
	if (!text)
		return [listingRow("source", { loops }, place, "  ", inlined)];
	const row = listingRow("source", { loops }, place, "  ", text);
	return calls ? [listingRow("source", { loops }, inlined), row] : [row];
}

class Disassembly {
	/**
	 * @param {Instruction[]} instructions at least one
	 * @param {Listing} listing
	 * @param {(name: string) => (() => void) | undefined} opener returns an action that opens a function
	 */
	constructor(instructions, { loops = [], skipped }, opener) {
		this.instructions = instructions;
		this.loops = loops;
		this.opener = opener;
		/** @type {Map<string, () => void>} */
		this.unfolders = new Map(); // by the address of each folded instruction

		this.body = make("tbody");
		for (let start = 0, end = 1; start < instructions.length; start = end++) {
			const { cold } = instructions[start];
			while (cold && end < instructions.length && instructions[end].cold)
				end++;
			this.body.append(...cold ? [this.foldedRow(instructions.slice(start, end))]
				: this.rowsOf(instructions[start]));
		}
		if (skipped)
			this.body.append(listingRow("aside", {}, describeCold(skipped)));
		this.pane = make("div", { "class": "listing", "tabindex": "0", "aria-label": "Disassembly" },
			plainTable(["Hits", "Of function", "Address", "Instruction"], this.body));
		this.element = make("div", {}, ...this.lead(), this.pane);

		const hottest = instructions.reduce((a, b) => (b.percent || 0) > (a.percent || 0) ? b : a);
		requestAnimationFrame(() => this.scrollTo(hottest.at));
	}

	lead() {
		const loop = this.loops.find(({ hottest, percent }) => hottest && percent >= HOT_PERCENT);
		return loop ? [make("p", { class: "lead" }, "Hottest loop: ",
			linkTo(describeLoop(loop), () => this.follow(loop.first)))] : [];
	}

	/** @param {string} address */
	scrollTo(address) {
		const row = this.body.querySelector(`[data-at="${address}"]`);
		if (!(row instanceof HTMLElement))
			return undefined;
		this.pane.scrollTop = row.offsetTop - this.pane.clientHeight / 3;
		return row;
	}

	/**
	 * Moves to the first instruction at an address or after it.
	 * @param {string} address
	 */
	follow(address) {
		const found = this.instructions.find(({ at }) => compareCells(at, address) >= 0);
		const unfold = found && this.unfolders.get(found.at);
		if (unfold)
			unfold();
		const row = found && this.scrollTo(found.at);
		if (row)
			row.focus();
	}

	/** @param {Instruction[]} cold */
	foldedRow(cold) {
		/** @param {"hits" | "percent" | "skipped"} name */
		const sum = (name) => cold.reduce((total, each) => total + (each[name] || 0), 0);
		const loops = cold.reduce((least, each) => Math.min(least, each.loops || 0), MAX_NESTING);
		const row = listingRow("aside", { hits: sum("hits"), percent: sum("percent"), loops },
			linkTo(describeCold(cold.length + sum("skipped")), () => this.follow(cold[0].at)));
		const unfold = () => {
			row.replaceWith(...cold.flatMap((each) => this.rowsOf(each)));
			cold.forEach((each) => this.unfolders.delete(each.at));
		};
		cold.forEach((each) => this.unfolders.set(each.at, unfold));
		return row;
	}

	/** @param {Instruction} instruction */
	codeOf({ text, to, callee }) {
		const action = to ? () => this.follow(to) : callee && this.opener(callee);
		return action ? linkTo(text, action) : make("span", {}, text);
	}

	/** @param {Instruction} instruction */
	rowsOf(instruction) {
		const { at, percent, target, loops = 0, line, gap, skipped } = instruction;
		const starting = this.loops.filter(({ first }) => first === at);
		const row = listingRow((percent || 0) >= HOT_PERCENT ? "hot" : "", instruction,
			this.codeOf(instruction), make("span", { class: "faint" }, target ? `  ; ${target}` : ""));
		row.dataset.at = at;
		row.tabIndex = -1;
		return [
			...skipped ? [listingRow("aside", {}, describeCold(skipped))] : [],
			...starting.map((loop, i) => listingRow("loop-start",
				{ loops: loops - starting.length + i + 1 }, `loop: ${describeLoop(loop)}`)),
			...line ? sourceRows(line, loops) : [],
			row,
			...gap ? [listingRow("aside", {}, "⋯ code that was not kept")] : [],
		];
	}
}
