module physics
  private
  public :: advance
contains
  subroutine advance(x)
    real :: x
    call hidden(x)
    call nested()
  contains
    subroutine nested()
      print *, x
    end subroutine
  end subroutine
  subroutine hidden(x)
    real :: x
    x = sin(x)
  end subroutine
end module

subroutine cegterg(x)
  real :: x
  x = x + 1
end subroutine

program waves
  use physics
  real :: x
  read *, x
  call advance(x)
  !$omp parallel
  call cegterg(x)
  !$omp end parallel
end program
