// table.js - a table with sorting, search and expandable rows. Rows enter the document a page at a time.
"use strict";
/* global make, matcher */
/* exported Table, bar, compareCells, formatBytes, formatCount, formatPercent, cellOf */

/**
 * @typedef {string | number | null} Cell
 * @typedef {{columns: string[], rows: Cell[][], cut: number}} Rows the rows of --format tsv
 *
 * @typedef {object} TableOptions
 * @property {string} title
 * @property {string[]} [hide] columns not to show
 * @property {number} [page] how many rows to show at first
 * @property {string} [link] the column whose cell is the button of its row
 * @property {(row: number) => void} [choose] the action of that button
 * @property {(row: number) => Node} [open] or else the details that the button shows under the row
 * @property {(row: number, button: Element) => void} [decorate] adds to the button
 * @property {(row: number) => string} [alsoSearch] text besides its cells by which a row is found
 */

/** @type {Record<string, string>} */
const COLUMN_TITLES = { percent: "Share", inclusive_percent: "With callees", pid: "PID", tid: "TID" };
const IDENTIFIERS = ["pid", "tid", "cpu", "line"];
const MORE_ROWS = 500;

/** @param {number} count */
function formatCount(count) {
	return Math.round(count).toLocaleString("en-US");
}

/** @param {number} percent */
function formatPercent(percent) {
	return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
	const units = ["B", "KiB", "MiB", "GiB", "TiB"];
	const unit = Math.min(Math.floor(Math.log2(Math.abs(bytes) || 1) / 10), units.length - 1);
	return unit > 0 ? `${(bytes / 1024 ** unit).toFixed(1)} ${units[unit]}` : `${Math.round(bytes)} B`;
}

/**
 * A bar, with its percentage beside it.
 * @param {number} percent
 */
function bar(percent) {
	const fill = make("i");
	fill.style.width = `${Math.min(percent, 100)}%`;
	return make("span", { class: "share" }, make("span", {}, formatPercent(percent)),
		make("span", { class: "track" }, fill));
}

/**
 * @param {Rows} data
 * @param {number} row
 * @param {string} column
 */
function cellOf(data, row, column) {
	return data.rows[row][data.columns.indexOf(column)];
}

/**
 * True for hits, percentages and bytes, whose columns are shown first.
 * @param {string} column
 */
function isValueColumn(column) {
	return /(hits|percent|bytes)$/.test(column);
}

/**
 * @param {Cell} a
 * @param {Cell} b
 */
function compareCells(a, b) {
	if (a === null || b === null)
		return Number(a !== null) - Number(b !== null);
	if (typeof a === "number" || typeof b === "number")
		return Number(a) - Number(b);
	const byLength = a.startsWith("0x") && b.startsWith("0x") ? a.length - b.length : 0;
	return byLength || Number(a > b) - Number(a < b);
}

class Table {
	/**
	 * @param {Rows} data
	 * @param {TableOptions} options
	 */
	constructor(data, options) {
		this.data = data;
		this.options = options;
		this.shown = data.columns.map((_, i) => i)
			.filter((i) => !(options.hide || []).includes(data.columns[i]))
			.sort((a, b) => Number(isValueColumn(data.columns[b])) - Number(isValueColumn(data.columns[a])));
		this.numeric = data.columns.map((_, i) =>
			typeof (data.rows.find((row) => row[i] !== null) || [])[i] === "number");
		this.order = data.rows.map((_, i) => i);
		this.sorted = { column: data.columns.indexOf("percent"), descending: true };
		/** @type {(row: number) => boolean} */
		this.filter = () => true;
		this.matching = this.order;
		this.count = 0; // the number of rows that are in the document

		this.title = make("h2", {}, options.title);
		this.input = make("input", {
			"type": "search",
			"placeholder": "Search",
			"aria-label": `Search ${options.title.toLowerCase()}`,
		});
		this.heads = this.shown.map((column) => this.makeHead(column));
		this.body = make("tbody");
		this.status = make("output");
		this.more = make("button", {}, "Show more");
		this.element = make("div", { class: "card" },
			make("div", { class: "top" }, this.title, this.input),
			make("div", { class: "scroll" },
				make("table", {}, make("thead", {}, make("tr", {}, ...this.heads)), this.body)),
			make("p", { class: "foot" }, this.status, this.more));
		this.input.addEventListener("input", () => this.refresh());
		this.more.addEventListener("click", () => this.extend(MORE_ROWS));
		this.body.addEventListener("keydown", (event) => this.press(event));
		this.refresh();
	}

	/** @param {number} column */
	classOf(column) {
		return `${this.numeric[column] ? "figure" : "words"} ${this.data.columns[column]}-column`;
	}

	/** @param {number} column */
	makeHead(column) {
		const name = this.data.columns[column];
		const title = COLUMN_TITLES[name] || name[0].toUpperCase() + name.slice(1).replace(/_/g, " ");
		const button = make("button", {}, title);
		button.addEventListener("click", () => this.sort(column));
		return make("th", { scope: "col", class: this.classOf(column) }, button);
	}

	/** @param {number} column */
	sort(column) {
		const again = column === this.sorted.column;
		this.sorted = { column, descending: again ? !this.sorted.descending : this.numeric[column] };
		const sign = this.sorted.descending ? -1 : 1;
		const { rows } = this.data;
		this.order.sort((a, b) => sign * compareCells(rows[a][column], rows[b][column]) || a - b);
		this.refresh();
	}

	refresh() {
		const typed = this.input.value;
		const matches = matcher(typed);
		const { alsoSearch = () => "" } = this.options;
		const searched = this.shown.filter((column) =>
			!this.numeric[column] || IDENTIFIERS.includes(this.data.columns[column]));
		/** @param {number} row */
		const isFound = (row) => [...searched.map((i) => this.data.rows[row][i]), alsoSearch(row) || null]
			.some((cell) => cell !== null && matches(String(cell)));
		this.matching = this.order.filter((row) =>
			this.filter(row) && (!typed || isFound(row)));
		this.heads.forEach((head, i) => {
			const direction = this.sorted.descending ? "descending" : "ascending";
			head.setAttribute("aria-sort", this.shown[i] === this.sorted.column ? direction : "none");
		});
		this.body.replaceChildren();
		this.count = 0;
		this.extend(this.options.page || 100);
	}

	/** @param {number} count */
	extend(count) {
		const rows = this.matching.slice(this.count, this.count + count);
		for (const row of rows)
			this.body.append(this.makeRow(row));
		this.count += rows.length;
		this.more.hidden = this.count === this.matching.length;

		const column = this.data.columns.indexOf("percent");
		const share = this.matching.reduce((sum, row) => sum + Number(this.data.rows[row][column]), 0);
		const total = this.matching.length;
		const parts = [`${formatCount(total)} row${total === 1 ? "" : "s"}, ${formatPercent(share)}`];
		if (this.count < total)
			parts.push(`the first ${formatCount(this.count)} are shown`);
		if (this.data.cut)
			parts.push(`--top or --min-hits cut ${formatCount(this.data.cut)} more`);
		this.status.value = parts.join("; ");
	}

	/**
	 * @param {number} row
	 * @param {number} column
	 * @returns {Node | string}
	 */
	content(row, column) {
		const name = this.data.columns[column];
		const cell = this.data.rows[row][column];
		if (typeof cell === "number" && name.endsWith("percent"))
			return bar(cell);
		if (typeof cell === "number" && !IDENTIFIERS.includes(name))
			return name === "bytes" ? formatBytes(cell) : formatCount(cell);
		const text = cell === null ? "" : String(cell);
		if (name !== this.options.link)
			return text;
		const { decorate, open } = this.options;
		const button = make("button", { class: "link" }, text);
		if (decorate)
			decorate(row, button);
		if (open)
			button.setAttribute("aria-expanded", "false");
		return button;
	}

	/** @param {number} row */
	makeRow(row) {
		const line = make("tr", { "data-row": String(row) }, ...this.shown.map((column) =>
			make("td", {
				class: this.classOf(column),
				title: this.numeric[column] ? "" : String(this.data.rows[row][column] || ""),
			}, this.content(row, column))));
		const button = line.querySelector("button");
		if (button) {
			line.classList.add("opens");
			line.addEventListener("click", () => this.activate(row, line, button));
		}
		return line;
	}

	/**
	 * @param {number} row
	 * @param {Element} line
	 * @param {Element} button
	 */
	activate(row, line, button) {
		const { open, choose } = this.options;
		if (choose)
			choose(row);
		if (!open)
			return;
		const opening = line.classList.toggle("open");
		button.setAttribute("aria-expanded", String(opening));
		if (opening)
			line.after(make("tr", { class: "detail" },
				make("td", { colspan: String(this.shown.length) }, open(row))));
		else if (line.nextElementSibling)
			line.nextElementSibling.remove();
	}

	/**
	 * Shows a row that the filter lets through, opens it, and gives it the focus.
	 * @param {number} row
	 */
	reveal(row) {
		this.input.value = "";
		this.refresh();
		this.extend(Math.max(this.matching.indexOf(row) + 1 - this.count, 0));
		const button = this.body.querySelector(`[data-row="${row}"] button`);
		if (button instanceof HTMLElement) {
			button.click();
			button.focus({ preventScroll: true });
			button.scrollIntoView({ block: "nearest" });
		}
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const buttons = Array.from(this.body.querySelectorAll(".opens button"));
		const at = buttons.findIndex((button) => button === event.target);
		const step = Number(event.key === "ArrowDown") - Number(event.key === "ArrowUp");
		const next = buttons[at + step];
		if (at >= 0 && step && next instanceof HTMLElement) {
			event.preventDefault();
			next.focus();
		}
	}
}
