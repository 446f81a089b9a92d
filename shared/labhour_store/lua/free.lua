-- uses: leases

return end_calls(given.student)
