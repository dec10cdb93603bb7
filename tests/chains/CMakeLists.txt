# Inputs that are small enough for `sim` would not always gain from a chain.
tfc_script_tests(chains cpu sim cuda)
get_property(all DIRECTORY PROPERTY TESTS)
set_tests_properties(${all} PROPERTIES ENVIRONMENT TFC_SCHEDULE=chains)
