"""How pores weaken a solid, worked out on random cells."""
