/* x86-64 assembly with untyped local labels, as NASM leaves them. Some are places in a function, and
 * some are functions. */
	.text
	.globl checksum, other
	.type checksum, @function
	.type other, @function
checksum:
	test %rsi, %rsi
	jz "..@7.end"
	jmp check
fold_loop:
	add (%rdi), %eax
check:
	dec %rsi
	jnz fold_loop
	jmp finish
"..@7.end":
	lea checksum.resume(%rip), %rax
	jmp *%rax
checksum.resume:
	call called
	lea pointed_to(%rip), %rdx
finish:
	test %eax, %eax
	jz shared
	ret
checksum.end:
called:
	inc %eax
pointed_to:
	inc %eax
pointed_loop:
	dec %eax
	jnz pointed_loop
shared:
	ret
never_used:
	dec %eax
	jnz never_used
	ret

	.type "worker@fast", @function
"worker@fast":
	ret
	.size "worker@fast", . - "worker@fast"
other:
	jmp shared

/* A dispatcher, its implementations, and an exit that is too short to be one. */
	.globl dispatch, sum
dispatch:
	test %rsi, %rsi
	jnz impl_fast
	jmp impl_slow
impl_slow:
	dec %rdi
	jnz impl_slow
	ret
impl_fast:
	lea (%rdi, %rsi), %rax
	ret
sum:
	test %rdi, %rdi
	jz sum_empty
	js sum_wide
	mov %rdi, %rax
	ret
sum_empty:
	xor %eax, %eax
	ret
sum_wide:
	inc %rdi
	jnz sum_wide
	ret

/* Code after a return that needs the frame, or jumps back, is no implementation. */
	.globl framed
framed:
	push %rbx
	test %rdi, %rdi
	jz framed_loop
	js framed_rejoins
framed_end:
	pop %rbx
	ret
framed_rejoins:
	inc %rdi
	jnz framed_rejoins
	jmp framed_end
framed_loop:
	dec %rsi
	jnz framed_loop
	pop %rbx
	ret
	.section .note.GNU-stack, "", @progbits
