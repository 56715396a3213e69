/* 3,000 functions without unwind records, in one gap that is large enough for kprof to divide. Each
 * calls the one before it. FILL is the byte that pads them. */
	.macro function number, previous
	.p2align 4, FILL
	.type step_\number, @function
step_\number:
	push %rbx
	.rept 12 + \number % 7
	add %rdi, %rsi
	.endr
	call step_\previous
	pop %rbx
	ret
	.size step_\number, . - step_\number
	.endm

	.text
	.altmacro
	.set count, 0
	.rept 3000
	function %count, %((count + 2999) % 3000)
	.set count, count + 1
	.endr
	.section .note.GNU-stack, "", %progbits
