"""The compiler wrapper. Most of its runs lift nothing, so only `objects` imports the lifter."""
