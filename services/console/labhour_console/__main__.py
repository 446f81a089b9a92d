from labhour_web.launch import launch

launch("console", "labhour_console.app:served_app()")
