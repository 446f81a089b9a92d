from labhour_web.launch import launch

launch("tools", "labhour_tools.app:create_app()")
