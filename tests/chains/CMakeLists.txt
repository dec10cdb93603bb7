# TFC_SCHEDULE=chains forms every legal chain. At sizes small enough for `sim`, the estimate would reject some.
tfc_script_tests(chains cpu sim cuda)
get_property(all DIRECTORY PROPERTY TESTS)
set_tests_properties(${all} PROPERTIES ENVIRONMENT TFC_SCHEDULE=chains)
