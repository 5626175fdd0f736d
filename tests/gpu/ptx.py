"""Translates PTX to C, one statement for each instruction, as NVIDIA's PTX ISA defines them.

A thread is a function that returns at each vote and is called again with the warp's answer. What
a GPU leaves undefined is an error here: a stray or misaligned address, a vote that threads reach
in different places, or one whose mask leaves out a voter. Unknown text raises `Untranslatable`.
"""

import math
import re
import struct


class Untranslatable(Exception):
    """Add the instruction to the tables here."""


RUNTIME = r"""
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
typedef uint8_t u8; typedef uint16_t u16; typedef uint32_t u32; typedef uint64_t u64;
typedef int8_t s8; typedef int16_t s16; typedef int32_t s32; typedef int64_t s64;
typedef float f32; typedef double f64;
typedef union { u8 u8; u16 u16; u32 u32; u64 u64; s8 s8; s16 s16; s32 s32; s64 s64;
                f32 f32; f64 f64; } Register;
typedef struct { u64 start, size; } Span;
typedef struct { u64 *parameters; Span *spans; s64 span_count, fuel, rough; jmp_buf out; } Launch;
typedef struct { Launch *launch; int site; u32 mine, mask, yes, voters;
                 Register r[REGISTERS]; _Alignas(64) u8 local[LOCAL_BYTES + 1]; } Thread;
enum { ENDED = -1, ILLEGAL_ADDRESS = 700, TIMEOUT = 702, ILLEGAL_INSTRUCTION = 715,
       MISALIGNED = 716, WARP = 32, RESIDENT = 4 * WARP };
enum { GLOBAL = 1, LOCAL = 2 };
static void fail(Thread *t, int status) { longjmp(t->launch->out, status); }
static int within(Span span, u64 address, u64 size) {
  return address >= span.start && size <= span.size && address - span.start <= span.size - size;
}
static int in_table(u64 address, u64 size);
static void *at(Thread *t, int spaces, u64 address, u64 size) {
  int fits = spaces & LOCAL && within((Span){(u64)t->local, LOCAL_BYTES}, address, size);
  for (int i = 0; spaces & GLOBAL && !fits && i < t->launch->span_count; i++)
    fits = within(t->launch->spans[i], address, size);
  if (!fits && !(spaces & GLOBAL && in_table(address, size))) fail(t, ILLEGAL_ADDRESS);
  if (address % size) fail(t, MISALIGNED);
  return (void *)address;
}
/* An estimate. With `rough`, it is off by a last bit for two operands in three. */
static f32 estimate(Thread *t, f32 exact) {
  Register x = {.f32 = exact};
  if (t->launch->rough && isnormal(exact)) x.u32 += (x.u32 * 2654435761u >> 16) % 3 - 1;
  return x.f32;
}
static f64 larger(f64 a, f64 b) { return a != a || b > a || (a == b && signbit(a)) ? b : a; }
static f64 clamped(f64 x, f64 low, f64 high) { return x != x ? 0 : fmin(fmax(x, low), high); }
static u32 permuted(u64 bytes, u32 selector) {
  u32 result = 0;
  for (int i = 0; i < 4; i++, selector >>= 4) {
    s8 byte = bytes >> 8 * (selector & 7);
    result |= (u32)(u8)(selector & 8 ? byte >> 7 : byte) << 8 * i;
  }
  return result;
}
static u32 reversed(u32 x) {
  u32 result = 0;
  for (int i = 0; i < 32; i++) result |= (x >> i & 1) << (31 - i);
  return result;
}
static void resume(Thread *t);
/* Runs each thread to its next vote, and counts it. Returns whether any thread is left. */
static int advance(Thread *warp, int size) {
  u32 yes = 0, voters = 0;
  for (int i = 0; i < size; i++) {
    if (warp[i].site != ENDED) resume(warp + i);
    if (warp[i].site != ENDED) voters |= 1u << i, yes |= warp[i].mine << i;
  }
  for (int i = 0; i < size; i++) {
    if (warp[i].site == ENDED) continue;
    if (voters & ~warp[i].mask || warp[i].site != warp[__builtin_ctz(voters)].site)
      fail(warp + i, ILLEGAL_INSTRUCTION);
    warp[i].yes = yes, warp[i].voters = voters;
  }
  return voters != 0;
}
/* Four warps at a time take turns. Registers and local memory begin as rubbish. */
int launch(u64 *parameters, Span *spans, s64 span_count, s64 blocks, s64 block, s64 fuel,
           s64 rough) {
  Launch launch = {parameters, spans, span_count, fuel, rough};
  Thread *threads = aligned_alloc(64, RESIDENT * sizeof(Thread));
  u32 usual = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(0x9FC0); /* every float32 instruction has .ftz */
  int status = setjmp(launch.out), in_block = (block + WARP - 1) / WARP;
  for (s64 first = 0; !status && first < blocks * in_block; first += RESIDENT / WARP) {
    memset(threads, 0xA5, RESIDENT * sizeof(Thread));
    for (int i = 0; i < RESIDENT; i++) {
      s64 warp = first + i / WARP;
      int exists = warp < blocks * in_block && warp % in_block * WARP + i % WARP < block;
      threads[i].launch = &launch, threads[i].site = exists ? 0 : ENDED;
    }
    for (int running = 1; running;) {
      running = 0;
      for (int i = 0; i < RESIDENT; i += WARP) running |= advance(threads + i, WARP);
    }
  }
  __builtin_ia32_ldmxcsr(usual);
  free(threads);
  return status;
}
"""

# The operands are a, b, c and d. f is the suffix of C's functions, and n the number of bits.
_OPERATORS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"lt": ">=", "le": ">", "gt": "<=", "ge": "<"}
_ANY_TYPE = {"mov": "{a}", "selp": "{c} ? {a} : {b}", "add": "{a} + {b}", "sub": "{a} - {b}"}
_ANY_TYPE |= {f"setp.{name}": f"{{a}} {sign} {{b}}" for name, sign in _OPERATORS.items()}
_FLOATS = _ANY_TYPE | {
    "mul": "{a} * {b}",
    "div": "{a} / {b}",
    "fma": "__builtin_fma{f}({a}, {b}, {c})",
    "neg": "-{a}",
    "abs": "__builtin_fabs{f}({a})",
    "copysign": "__builtin_copysign{f}({b}, {a})",
    "sqrt": "sqrt{f}({a})",
    "rcp": "1 / {a}",
    "rcp.approx": "estimate(t, 1 / {a})",
    "sqrt.approx": "estimate(t, sqrtf({a}))",
    "rsqrt.approx": "estimate(t, 1 / sqrt({a}))",
    "max": "larger({a}, {b})",
    "min": "-larger(-{a}, -{b})",
    "max.NaN": "isunordered({a}, {b}) ? NAN : larger({a}, {b})",
    "min.NaN": "isunordered({a}, {b}) ? NAN : -larger(-{a}, -{b})",
    "setp.ne": "islessgreater({a}, {b})",
    "setp.neu": "{a} != {b}",
    "setp.equ": "!islessgreater({a}, {b})",
    "setp.nan": "isunordered({a}, {b})",
    "setp.num": "!isunordered({a}, {b})",
    **{f"setp.{name}u": f"!({{a}} {sign} {{b}})" for name, sign in _OPPOSITES.items()},
}
_INTEGERS = _ANY_TYPE | {
    "mul.lo": "{a} * {b}",
    "mul.wide": "(__int128){a} * {b}",
    "mul.hi": "(unsigned __int128){a} * {b} >> {n}",
    "mad.lo": "{a} * {b} + {c}",
    "mad.wide": "(__int128){a} * {b} + {c}",
    "div": "{b} ? (__int128){a} / {b} : -1",
    "rem": "{b} ? (__int128){a} % {b} : -1",
    "neg": "-{a}",
    "abs": "{a} < 0 ? -{a} : {a}",
    "max": "{a} > {b} ? {a} : {b}",
    "min": "{a} < {b} ? {a} : {b}",
    "and": "{a} & {b}",
    "or": "{a} | {b}",
    "xor": "{a} ^ {b}",
    "not": "~{a}",
    "shl": "{b} < {n} ? {a} << {b} : 0",
    "shr": "{b} < {n} ? {a} >> {b} : {a} >> ({n} - 1) >> 1",
    "popc": "__builtin_popcountll({a})",
    "clz": "{a} ? __builtin_clzll({a}) - 64 + {n} : {n}",
    "bfe": "{c} ? (typeof({a}))({a} << ({n} - {b} - {c})) >> ({n} - {c}) : 0",
    "cvta.local": "{a}",
    "cvta.global": "{a}",
    "cvta.to.local": "{a}",
    "cvta.to.global": "{a}",
}
_WORDS = {
    "brev": "reversed({a})",
    "prmt": "permuted((u64){b} << 32 | {a}, {c})",
    "shf.l.wrap": "((u64){b} << 32 | {a}) << {c} % 32 >> 32",
    "shf.r.wrap": "((u64){b} << 32 | {a}) >> {c} % 32",
}
_OTHER_OPERAND_TYPES = {
    "selp": {2: "pred"},
    "shl": {1: "u32"},
    "shr": {1: "u32"},
    "bfe": {1: "u32", 2: "u32"},
    "mad.wide": {2: "u64"},
}
_ROUNDINGS = {"rni": "rint", "rzi": "trunc", "rmi": "floor", "rpi": "ceil"}
_VOTES = {"any": "t->yes != 0", "all": "t->yes == t->voters"}
_SPACES = {"global": "GLOBAL", "local": "LOCAL", "": "GLOBAL | LOCAL"}
_TYPE = r"[busf](?:8|16|32|64)|pred"


def _field(type_):
    return "u8" if type_ == "pred" else type_.replace("b", "u")


def _bits(type_):
    return int(_field(type_)[1:])


class _Translation:
    def __init__(self):
        self.registers, self.symbols, self.tables, self.parameters = {}, {}, {}, []
        self.statements, self.sites, self.local_bytes = [], 0, 0

    def register(self, name):
        return f"r[{self.registers[name]}]"

    def read(self, text, type_):
        field = _field(type_)
        if text in self.registers:
            return f"{self.register(text)}.{field}"
        if text in self.symbols:
            return f"(u64){self.symbols[text]}"
        number = int(text[2:], 16) if text[:2] in ("0f", "0d") else int(text.rstrip("U"), 0)
        if field[0] != "f":
            return f"(({field}){number & (1 if type_ == 'pred' else 2**64 - 1)}ull)"
        packed = number.to_bytes(_bits(type_) // 8, "little")
        (value,) = struct.unpack("<f" if field == "f32" else "<d", packed)
        if math.isfinite(value):
            return f"(({field}){value.hex()})"
        return f"(Register){{.u64 = {number}ull}}.{field}"

    def write(self, name, type_, value):
        """A narrow integer is extended, since a load or a conversion may fill a wider register."""
        if type_[0] == "f":
            return f"{self.register(name)}.{type_} = {value};"
        cast = "1 & " if type_ == "pred" else f"({_field(type_)})"
        return f"{self.register(name)}.u64 = {cast}({value});"

    def memory(self, text, space, type_, count=1):
        base, _, offset = text.strip("[]").partition("+")
        address, size = f"{self.read(base, 'u64')} + {int(offset or 0)}", count * _bits(type_) // 8
        return f"(({_field(type_)} *)at(t, {_SPACES[space]}, {address}, {size}))"

    def declaration(self, text):
        if found := re.fullmatch(rf"\.reg \.(?:{_TYPE}) (%?\w+)(?:<(\d+)>)?", text):
            names = [f"{found[1]}{i}" for i in range(int(found[2]))] if found[2] else [found[1]]
            for name in names:
                self.registers.setdefault(name, len(self.registers))
        elif found := re.fullmatch(r"\.local \.align \d+ \.b8 (__local_depot0)\[(\d+)\]", text):
            self.symbols[found[1]], self.local_bytes = "t->local", int(found[2])
        elif found := re.fullmatch(r"\.global \.align \d+ \.b8 (\w+)\[(\d+)\](?: = (.*))?", text):
            self.symbols[found[1]] = found[1]
            self.tables[found[1]] = f"static _Alignas(64) u8 {found[1]}[{found[2]}] = "
            self.tables[found[1]] += f"{found[3] or '{0}'};"
        elif text != '.pragma "nounroll"':
            raise KeyError(text)

    def instruction(self, text):
        guard, opcode, rest = re.fullmatch(r"(?:@(!?%\w+) )?(\S+) ?(.*)", text).groups()
        code = self.operation(opcode, re.findall(r"\{.*?\}|[^, ]+", rest))
        if not guard:
            return code
        return f"if ({self.read(guard.lstrip('!'), 'pred')} == {int(guard[0] == '%')}) {{{code}}}"

    def operation(self, opcode, operands):
        if opcode == "ret":
            return "t->site = ENDED; return;"
        if opcode in ("bra", "bra.uni"):
            return f"goto {operands[0]};"
        if found := re.fullmatch(r"vote\.sync\.(\w+)\.pred", opcode):
            target, mine, mask = operands
            self.sites += 1
            return (
                f"t->mine = {self.read(mine, 'pred')}; t->mask = {self.read(mask, 'b32')}; "
                f"t->site = {self.sites}; return; "
                f"site{self.sites}: {self.write(target, 'pred', _VOTES[found[1]])}"
            )
        if opcode == "ld.param.b64":
            index = self.parameters.index(operands[1].strip("[]"))
            return self.write(operands[0], "u64", f"t->launch->parameters[{index}]")
        access = rf"(ld|st)(?:\.volatile)?(?:\.(global|local))?(?:\.nc)?(?:\.v[24])?\.({_TYPE})"
        if found := re.fullmatch(access, opcode):
            return self.access(*found.groups(""), *operands)
        if found := re.fullmatch(r"atom\.(global)\.(add|exch)\.([ub]32)", opcode):
            cell, given = self.memory(operands[1], found[1], "u32"), self.read(operands[2], "u32")
            function = {"add": "fetch_add", "exch": "exchange_n"}[found[2]]
            return self.write(operands[0], "u32", f"__atomic_{function}({cell}, {given}, 0)")
        conversion = rf"cvt(?:\.rn|\.(r[nzmp]i))?(\.ftz)?\.({_TYPE})\.({_TYPE})"
        if found := re.fullmatch(conversion, opcode):
            return self.conversion(*found.groups(), *operands)
        if opcode == "mov.b64" and "{" in "".join(operands):
            return self.halves(*operands)
        return self.arithmetic(opcode, *operands)

    def access(self, verb, space, type_, *operands):
        values, place = operands if verb == "ld" else operands[::-1]
        values = values.strip("{}").split(", ")
        code = f"{_field(type_)} *p = {self.memory(place, space, type_, len(values))};"
        for i, value in enumerate(values):
            if verb == "st":
                code += f"p[{i}] = {self.read(value, type_)};"
            else:
                code += self.write(value, type_, f"p[{i}]")
        return f"{{{code}}}"

    def conversion(self, rounding, flushing, to, from_, target, source):
        if from_ == "f32" and not flushing:
            raise KeyError("keeps denormal numbers")
        value = self.read(source, from_)
        value = f"{_ROUNDINGS[rounding]}({value})" if rounding else value
        if from_[0] == "f" and to[0] != "f":
            low, high = {"s32": (-(2**31), 2**31 - 1), "u32": (0, 2**32 - 1)}[to]
            value = f"clamped({value}, {low}., {high}.)"
        return self.write(target, to, value)

    def halves(self, target, source):
        if source[0] == "{":
            low, high = (self.read(half, "u32") for half in source.strip("{}").split(", "))
            return self.write(target, "u64", f"(u64){high} << 32 | {low}")
        halves = enumerate(target.strip("{}").split(", "))
        whole = self.read(source, "u64")
        return "".join(self.write(x, "u32", f"{whole} >> {32 * i}") for i, x in halves if x != "_")

    def arithmetic(self, opcode, target, *sources):
        *words, type_ = opcode.split(".")
        name = ".".join(word for word in words if word not in ("rn", "ftz"))
        if type_ == "f32" and "ftz" not in words and name not in ("mov", "selp", "copysign"):
            raise KeyError("keeps denormal numbers")
        if not re.fullmatch(_TYPE, type_) or type_ in ("f8", "f16"):
            raise KeyError(type_)
        table = _FLOATS if type_[0] == "f" else _WORDS if name in _WORDS else _INTEGERS
        types = _OTHER_OPERAND_TYPES.get(name, {})
        values = {"abcd"[i]: self.read(x, types.get(i, type_)) for i, x in enumerate(sources)}
        value = table[name].format(**values, f="f" * (type_ == "f32"), n=_bits(type_))
        if name.endswith(".wide"):
            type_ = f"{type_[0]}{2 * _bits(type_)}"
        return self.write(target, "pred" if name.startswith("setp") else type_, value)

    def statement(self, text):
        while label := re.match(r"(\$\w+): ?", text):
            self.statements.append(f"{label[1]}: if (--t->launch->fuel < 0) fail(t, TIMEOUT);")
            text = text[label.end() :]
        text = text.lstrip("{} ")  # braces round statements only scope a temporary register
        try:
            if text.startswith("."):
                self.declaration(text)
            elif text:
                self.statements.append(self.instruction(text))
        except (LookupError, ValueError, TypeError) as error:
            raise Untranslatable(f"{text[:200]} ({error!r})") from error


def translate(ptx):
    """The C of a module with one entry, `kernel`. Its function `launch` runs a grid."""
    text = " ".join(re.sub(r"//.*", "", ptx).split())
    layout = r"\.version \S+ \.target \S+ \.address_size 64 (.*?)\.visible \.entry kernel\((.*?)\)"
    if not (module := re.fullmatch(layout + r" \{(.*)\}", text)):
        raise Untranslatable(text[:200])
    c = _Translation()
    c.parameters = [parameter.split()[-1] for parameter in module[2].split(",")]
    for statement in f"{module[1]};{module[3]}".split(";"):
        c.statement(statement.lstrip("} ").strip())
    tests = (f"within((Span){{(u64){x}, sizeof {x}}}, address, size) ||" for x in c.tables)
    return "\n".join(
        [
            f"#define REGISTERS {len(c.registers)}\n#define LOCAL_BYTES {c.local_bytes}",
            RUNTIME,
            f"const int parameter_count = {len(c.parameters)};",
            *c.tables.values(),
            f"static int in_table(u64 address, u64 size) {{ return {' '.join(tests)} 0; }}",
            "static void resume(Thread *t) { register Register *r = t->r;",
            *(f"if (t->site == {site}) goto site{site};" for site in range(1, c.sites + 1)),
            *c.statements,
            "}",
        ]
    )
