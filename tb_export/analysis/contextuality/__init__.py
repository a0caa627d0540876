"""How much a token's vector depends on its context (Ethayarajh 2019)."""
