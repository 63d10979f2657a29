"""Loads hand-written listings and ST programs into the simulator."""

from patterncc.ir.plant import Plant
from patterncc.simulator.lifters.lg.listing import lift_listing
from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.simulator.lifters.st.declarations import read_units
from patterncc.simulator.lifters.st.statements import lift_st
from patterncc.simulator.machine import Machine

# Step counts as the instruction manual prints them, for operands that are not 32-bit constants.
MNEMONICS_BY_STEP_COUNT = {
    2: "D",
    3: "TON INC DEC DINC JMP JME FOR BREAK",
    5: "MOV DMOV",
    7: "ADD SUB DADD DSUB MUL MULS DIV DIVS WAND WOR WXOR GMOV FMOV FILR FILW",
}


def get_step_count(mnemonic):
    for step_count, mnemonics in MNEMONICS_BY_STEP_COUNT.items():
        if mnemonic in mnemonics.split():
            return step_count
    is_comparison = mnemonic[-1] in "<=>"
    return 5 if is_comparison else 1


def add_step_numbers(program, first_step=0):
    """Return the listing of `program`, whose instructions are separated by "|"."""
    lines = []
    step = first_step
    for instruction in program.split("|"):
        lines.append(f"{step:04}  {instruction.strip()}")
        step += get_step_count(instruction.split()[0])
    return "\n".join(lines)


class NamedCellMachine(Machine):
    def __getitem__(self, name):
        return self.memory[self.program.locate_cells(name)[0]]

    def __setitem__(self, name, value):
        self.memory[self.program.locate_cells(name)[0]] = value

    def scan_with_inputs(self, **inputs):
        for name, value in inputs.items():
            self[name] = value
        self.scan()
        return self

    def list_variables_out_of_range(self):
        names = []
        for variable in self.program.variables:
            values = self.memory[variable.first_cell : variable.first_cell + variable.size]
            if min(values) < variable.value_range.low or max(values) > variable.value_range.high:
                names.append(variable.name)
        return names


def load_raw_listing(text, plant=None):
    return NamedCellMachine(lift_listing(SourceFile("program.lst", text), plant or Plant()))


def load_listing(program, plant=None):
    return load_raw_listing(add_step_numbers(f"{program} | END"), plant)


def load_st_program(variables, body, preamble=""):
    text = f"{preamble}\nPROGRAM Main\nVAR {variables} END_VAR\n{body}\nEND_PROGRAM"
    return NamedCellMachine(lift_st(read_units([SourceFile("program.st", text)]), "Main"))
