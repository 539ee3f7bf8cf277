"""What other packages may use of symbols: walking them, and printing them."""

from thnn.layers._symbol import nodes_of, updated_by, variables_of
from thnn.layers._table import call_text, operand_text, table

__all__ = ["call_text", "nodes_of", "operand_text", "table", "updated_by", "variables_of"]
