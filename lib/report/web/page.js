// page.js - builds the parts of the HTML report from the JSON that lib/report/html/ embeds.
"use strict";
/* global make, startFlameGraphs, Table, bucketTable, linkTo, Disassembly, cellOf */
/* global formatBytes, formatCount, formatPercent */

/**
 * @typedef {Record<string, number>} CpuStats percentages by state, with `cpu` and `interrupts`
 *
 * @typedef {object} Run the members of the --format json summary that the page uses
 * @property {string} host empty if runs on several hosts were merged
 * @property {object[]} [runs] the runs of a merged profile
 * @property {string} kernel
 * @property {string} machine
 * @property {string} started
 * @property {{event: string, hits: number}[]} events
 * @property {CpuStats[]} [cpus]
 * @property {CpuStats} [cpu_total]
 *
 * @typedef {[functionIndex: number, moduleRow: number, kind: string, mark: string, brief?: string]} Link
 *
 * @typedef {object} EventData
 * @property {Rows} modules
 * @property {Rows} functions
 * @property {Link[]} links one for each row of `functions`
 * @property {Bucket[]} buckets
 * @property {Record<number, string | undefined>} hints by function index
 * @property {Record<number, number>} listed by function index: an index in `listings`
 * @property {(Listing | undefined)[]} listings
 * @property {Record<string, Rows | undefined>} breakdowns by key
 *
 * @typedef {{urgent: boolean, text: string, advice: string}} Note
 *
 * @typedef {object} Data
 * @property {Run & Record<string, number>} summary
 * @property {string} sampled
 * @property {string} skid
 * @property {Note[]} notes
 * @property {number} mainEvent the index of the event to show first
 * @property {EventData[]} events
 */

const CPU_STATES = ["user", "kernel", "softirq", "irq", "steal", "unsampled"];
const COUNTERS = {
	context_switches: "Context switches",
	forks: "New tasks",
	page_faults: "Page faults",
	major_faults: "Major faults",
	memory_change_bytes: "Memory change",
	disk_reads: "Disk reads",
	disk_writes: "Disk writes",
	bytes_read: "Bytes read",
	bytes_written: "Bytes written",
	bytes_swapped: "Bytes swapped",
};
const BREAKDOWNS = {
	asked: "By the keys of --by",
	caller: "Modules by who called into them",
	process: "Processes",
	thread: "Threads",
	driver: "Kernel mode by driver",
	syscall: "System calls",
	context: "Contexts",
	container: "Containers",
	cgroup: "Cgroups",
};
const MINOR_COLUMNS = ["start", "end", "origin", "path", "inclusive_hits"];

/** @param {string} selector must match an element of page.html */
function select(selector) {
	return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {string} name */
function partOf(name) {
	return select(`[data-part="${name}"]`);
}

/**
 * @param {string} title
 * @param {Node[]} children
 */
function card(title, ...children) {
	return make("div", { class: "card" }, make("div", { class: "top" }, make("h2", {}, title)), ...children);
}

/** @param {Note} note */
function noteOf({ urgent, text, advice }) {
	return make("p", { class: urgent ? "note urgent" : "note" }, text,
		make("span", { class: "advice" }, advice));
}

/**
 * @param {string} name
 * @param {CpuStats} cpu
 */
function cpuRow(name, cpu) {
	const words = [...CPU_STATES, "idle"].map((state) => `${state} ${formatPercent(cpu[state])}`).join(", ");
	const fills = CPU_STATES.map((state) => {
		const fill = make("i", { class: state });
		fill.style.width = `${cpu[state]}%`;
		return fill;
	});
	return make("div", { class: "cpu" }, make("span", {}, name),
		make("span", { "class": "track", "role": "img", "title": words, "aria-label": words }, ...fills),
		make("span", {}, formatPercent(CPU_STATES.reduce((sum, state) => sum + cpu[state], 0))));
}

/**
 * @param {CpuStats[]} cpus
 * @param {CpuStats} total
 */
function cpuCard(cpus, total) {
	const legend = CPU_STATES.map((state) =>
		make("span", {}, make("i", { class: `mark ${state}` }), `${state} ${formatPercent(total[state])}`));
	return card("How busy the CPUs were", cpuRow("All", total),
		make("div", { class: cpus.length > 8 ? "cpus many" : "cpus" },
			...cpus.map((cpu) => cpuRow(String(cpu.cpu), cpu))),
		make("p", { class: "foot" }, ...legend));
}

/** @param {Record<string, number>} summary */
function counterCard(summary) {
	const seconds = summary.duration_ms / 1000;
	const entries = Object.entries(COUNTERS).map(([name, title]) => {
		const format = name.includes("bytes") ? formatBytes : formatCount;
		return make("div", {}, make("dt", {}, title), make("dd", {}, format(summary[name])),
			make("dd", { class: "faint" }, seconds ? `${format(summary[name] / seconds)}/s` : ""));
	});
	return card("The whole machine", make("dl", { class: "counters" }, ...entries));
}

class Report {
	/** @param {Data} data */
	constructor(data) {
		this.data = data;
		this.event = data.mainEvent;
		/** @type {Set<string>} */
		this.built = new Set(); // a part is built when it is first shown
		/** @type {{modules: Table, functions: Table} | undefined} */
		this.code = undefined;
		this.module = -1; // the row of the module whose functions are listed, or -1 for all
		// A noscript's content is unparsed text, so a large graph costs nothing until it is shown.
		this.flameMarkup = partOf("flame").textContent || "";
		/** @type {SVGSVGElement[]} */
		this.svgs = [];
		/** @type {ReturnType<typeof startFlameGraphs> | undefined} */
		this.flames = undefined;

		this.fillHeader();
		window.addEventListener("hashchange", () => this.route());
		document.addEventListener("keydown", (event) => this.press(event));
		this.route();
	}

	get current() {
		return this.data.events[this.event];
	}

	fillHeader() {
		const { summary, sampled, notes } = this.data;
		const facts = [
			`${formatCount(summary.hits)} hit${summary.hits === 1 ? "" : "s"}`,
			sampled,
			`${(summary.duration_ms / 1000).toFixed(2)} s`,
			summary.cpu_count && `${summary.cpu_count} CPU${summary.cpu_count === 1 ? "" : "s"}`,
			summary.kernel && `Linux ${summary.kernel} ${summary.machine}`,
			summary.started.replace("T", " ").replace("Z", " UTC"),
		].filter(Boolean).map(String);
		select("#facts").append(...facts.map((fact) => make("span", {}, fact)));
		select("#warnings").append(...notes.filter((note) => note.urgent).map(noteOf));
		select("nav").hidden = false;
		select("nav [href='#flame']").hidden = !this.flameMarkup;

		const menu = /** @type {HTMLSelectElement} */ (select("#events select"));
		menu.append(...summary.events.map(({ event }) => make("option", {}, event)));
		menu.selectedIndex = this.event;
		select("#events").hidden = summary.events.length < 2;
		menu.addEventListener("change", () => {
			this.event = menu.selectedIndex;
			this.built.clear();
			this.go(location.hash.slice(1).split("/")[0]);
		});
	}

	/** Shows the part that the URL's fragment names; #functions/3 opens the third hottest function. */
	route() {
		const links = Array.from(select("nav").querySelectorAll("a")).filter((link) => !link.hidden);
		const [hash, rank] = location.hash.split("/");
		const chosen = links.find((link) => link.hash === hash) || links[0];
		const name = chosen.hash.slice(1);
		links.forEach((link) => link.setAttribute("aria-current", String(link === chosen)));
		for (const part of Array.from(select("main").querySelectorAll("section")))
			part.hidden = part.dataset.part !== name;

		if (name === "flame")
			this.showFlame();
		if (!this.built.has(name))
			this.build(name);
		if (name === "functions" && this.current.links[Number(rank) - 1])
			this.showFunction(Number(rank) - 1);
	}

	/** @param {string} name the name of a part */
	build(name) {
		this.built.add(name);
		if (name === "summary")
			partOf(name).replaceChildren(...this.summaryCards());
		else if (name === "functions")
			partOf(name).replaceChildren(...this.codeCards());
		else if (name === "tasks")
			partOf(name).replaceChildren(...this.breakdownCards());
	}

	/** @param {string} name */
	go(name) {
		history.pushState(null, "", `#${name}`);
		this.route();
	}

	/** @param {number} row */
	goToFunction(row) {
		this.go(`functions/${row + 1}`);
	}

	showFlame() {
		if (!this.flames) {
			// eslint-disable-next-line no-restricted-properties
			partOf("flame").innerHTML = this.flameMarkup; // flamegraph.c escaped each name
			this.svgs = Array.from(partOf("flame").querySelectorAll("svg"));
		}
		this.svgs.forEach((svg, i) => svg.classList.toggle("away", i !== this.event));
		if (this.flames)
			this.flames.fit();
		else
			this.flames = startFlameGraphs(partOf("flame"), () => partOf("flame").clientWidth);
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		if (event.key !== "/" || event.target instanceof HTMLInputElement)
			return;
		const inputs = document.querySelectorAll("section:not([hidden]) .top input");
		const input = partOf("functions").hidden ? inputs[0] : inputs[inputs.length - 1];
		if (input instanceof HTMLElement) {
			event.preventDefault();
			input.focus();
		}
	}

	/** @param {number} row a row of the functions */
	briefName(row) {
		return this.current.links[row][4] || String(cellOf(this.current.functions, row, "function") || "");
	}

	/**
	 * @param {number} row a row of the functions
	 * @param {Element} button the button that shows the function's name
	 */
	markFunction(row, button) {
		const [index, , kind, mark] = this.current.links[row];
		button.textContent = this.briefName(row);
		button.prepend(make("i", { class: `mark ${kind}`, title: kind }));
		button.append(mark);
		const hint = this.current.hints[index];
		if (hint)
			button.append(make("span", { class: "clue" }, ` ${hint.split("\n")[0]}`));
	}

	/**
	 * The text that names the functions which share the code of a named function.
	 * @param {number} row a row of the functions
	 */
	otherNames(row) {
		const [index, , , mark] = this.current.links[row];
		return mark && mark + (this.current.hints[index] || "");
	}

	/** A link to the next step that the text report would suggest. */
	nextStep() {
		const { functions, links, listed, listings } = this.current;
		// A probe's hits are all on a function's first instruction, so that instruction is ignored.
		const row = links.findIndex(([index]) =>
			((listings[listed[index]] || {}).instructions || []).some(({ hits }, i) => hits && i));
		if (row < 0)
			return [];
		const [name, module] = [this.briefName(row), cellOf(functions, row, "module")];
		const words = `see the hot instructions of ${name}${links[row][3]} in ${module}`;
		const link = linkTo(words, () => this.goToFunction(row));
		return [make("p", { class: "lead next" }, "Next: ", link)];
	}

	summaryCards() {
		const { summary, notes } = this.data;
		const { functions, modules, breakdowns } = this.current;
		const hottest = new Table(functions, {
			title: "Hottest functions",
			hide: MINOR_COLUMNS,
			page: 10,
			link: "function",
			decorate: (row, button) => this.markFunction(row, button),
			alsoSearch: (row) => this.otherNames(row),
			choose: (row) => this.goToFunction(row),
		});
		hottest.element.classList.add("wide");
		hottest.element.append(...this.nextStep());
		const cards = [hottest.element, new Table(modules, {
			title: "Modules",
			hide: MINOR_COLUMNS,
			page: 8,
			link: "module",
			choose: (row) => this.showModule(row),
		}).element];
		if (breakdowns.process)
			cards.push(new Table(breakdowns.process, { title: "Processes", page: 8 }).element);
		// A recording made by another profiler has no system statistics.
		if (summary.cpus && summary.cpu_total) {
			// CPUs of different hosts share numbers, so only their total is shown.
			const cpus = summary.runs && !summary.host ? [] : summary.cpus;
			cards.push(cpuCard(cpus, summary.cpu_total), counterCard(summary));
		}
		const others = notes.filter((note) => !note.urgent).map(noteOf);
		if (others.length) {
			cards.push(card("Notes", ...others));
			cards[cards.length - 1].classList.add("wide");
		}
		return cards;
	}

	breakdownCards() {
		return Object.entries(BREAKDOWNS).flatMap(([key, title]) => {
			const data = this.current.breakdowns[key];
			if (!data || !data.rows.length)
				return [];
			const { element } = new Table(data, { title, page: 15 });
			element.classList.toggle("wide", key === "asked" || key === "caller");
			return [element];
		});
	}

	codeCards() {
		const { modules, functions, links } = this.current;
		this.module = -1;
		this.code = {
			modules: new Table(modules, {
				title: "Modules",
				hide: [...MINOR_COLUMNS, "inclusive_percent"],
				link: "module",
				choose: (row) => this.chooseModule(row === this.module ? -1 : row),
			}),
			functions: new Table(functions, {
				title: "Functions",
				hide: MINOR_COLUMNS,
				link: "function",
				decorate: (row, button) => this.markFunction(row, button),
				alsoSearch: (row) => this.otherNames(row),
				open: (row) => this.detailOf(row),
			}),
		};
		this.code.functions.filter = (row) => this.module < 0 || links[row][1] === this.module;
		return [this.code.modules.element, this.code.functions.element];
	}

	/** @param {number} row a row of the modules, or -1 for all */
	chooseModule(row) {
		if (!this.code)
			return;
		const { modules, functions } = this.code;
		this.module = row;
		for (const line of Array.from(modules.body.rows))
			line.classList.toggle("open", line.dataset.row === String(row));
		functions.title.replaceChildren("Functions");
		if (row >= 0) {
			const all = make("button", {}, "Show all modules");
			all.addEventListener("click", () => {
				this.chooseModule(-1);
				functions.input.focus();
			});
			functions.title.append(` in ${cellOf(modules.data, row, "module")} `, all);
		}
		functions.refresh();
	}

	/** @param {number} row */
	showModule(row) {
		this.go("functions");
		this.chooseModule(row);
		if (this.code)
			this.code.functions.input.focus();
	}

	/** @param {number} row */
	showFunction(row) {
		this.chooseModule(this.current.links[row][1] === this.module ? this.module : -1);
		if (this.code)
			this.code.functions.reveal(row);
	}

	/** @param {string} name */
	findInFlame(name) {
		this.go("flame");
		const graph = this.flames && this.flames.graphs.find(({ svg }) => svg === this.svgs[this.event]);
		if (graph)
			graph.find(name);
	}

	/** @param {number} row a row of the functions */
	factsOf(row) {
		const { functions, modules, links } = this.current;
		const [name, start, end, origin] = ["function", "start", "end", "origin"]
			.map((column) => cellOf(functions, row, column));
		const facts = [
			links[row][1] >= 0 && cellOf(modules, links[row][1], "path"),
			start && `${start} to ${end}`,
			origin && `origin: ${origin}`,
		].filter(Boolean).map((fact) => make("span", {}, String(fact)));
		const element = make("p", { class: "facts" }, ...facts);
		if (this.flameMarkup) {
			const find = make("button", {}, "Find in the flame graph");
			find.addEventListener("click", () => this.findInFlame(String(name)));
			element.append(find);
		}
		return element;
	}

	/** @param {number} row a row of the functions */
	detailOf(row) {
		const { functions, links, buckets, hints, listed, listings } = this.current;
		const [index] = links[row];
		const detail = make("div", {}, this.factsOf(row));
		if (links[row][4])
			detail.prepend(make("p", { class: "whole-name" }, String(cellOf(functions, row, "function"))));
		const hint = hints[index];
		if (hint)
			detail.append(make("p", { class: "note hint" }, hint));
		const own = buckets.filter((bucket) => bucket[0] === index);
		if (!own.length) {
			const why = index < 0 ? "No function is known here." : "It has no hits of its own.";
			detail.append(make("p", { class: "faint" }, why));
			return detail;
		}

		const problem = "only the hottest functions have it; for this one, make the page with -z";
		const listing = listings[listed[index]] || { problem };
		if (listing.name && cellOf(functions, row, "origin") === "inlined") {
			detail.append(make("p", { class: "note" },
				`It was inlined. This is all of ${listing.name}, where it has the most hits.`));
		}
		const code = listing.instructions && listing.instructions.length
			? new Disassembly(listing.instructions, listing, (name) => this.openerOf(name, links[row][1]))
			: undefined;
		if (code)
			code.element.append(make("p", { class: "faint" }, this.data.skid));
		detail.append(make("div", { class: "closeup" }, bucketTable(own, code),
			code ? code.element : make("p", { class: "faint" }, `No disassembly: ${listing.problem}.`)));
		return detail;
	}

	/**
	 * Returns an action that opens a callee, if exactly one function of the module has its name.
	 * @param {string} name
	 * @param {number} module a row of the modules
	 */
	openerOf(name, module) {
		const { functions, links } = this.current;
		const column = functions.columns.indexOf("function");
		/** @param {Cell} cell */
		const isNamed = (cell) => cell === name || name.startsWith(`${cell} (or `);
		/** @param {number} after */
		const find = (after) => functions.rows.findIndex((cells, row) =>
			row > after && isNamed(cells[column]) && links[row][1] === module);
		const row = find(-1);
		return row >= 0 && find(row) < 0 ? () => this.goToFunction(row) : undefined;
	}
}

new Report(JSON.parse(select("#data").textContent || ""));
